% The mean record of 20 buffers. For a recording, put 'file', 'radar.npy' in place of the simulator's signal.
stream = gpustream.Stream('sim_signal', 'fringes', 'buffers', 20, 'process', 'average', 'average_buffers', 20);
stream.start();
last = [];
while true
    buffer = stream.acquire(Inf, false);  % the result alone
    if isempty(buffer), break; end
    last = buffer;
end
stream.close();

plot(last.result(1, :));
xlabel('sample');
ylabel('code');
title(sprintf('mean of %d records', last.result_records));
