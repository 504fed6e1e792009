% A kernel of your own, with nothing to compile: it counts the strong samples of each record.
% radar.npy, in the current folder, may be any file of int16 records.
strong.kind = 'kernel';
strong.shape = 'line';  % one number for each line, and each line is one record
strong.parameter_values = 10000;
strong.code = {
    'int count = 0;'
    'for (int i = 0; i < n_sample; i++)'
    '    count += fabs(in(line, 0, i, 0)) >= p[0];'
    'return count;'
};
stream = gpustream.Stream('device', 'opencl', 'file', 'radar.npy', 'nof_rec_line', 1, 'nof_lines_buf', 64, ...
                          'stage', struct('strong', strong));

stream.start();
counts = [];
while true
    buffer = stream.acquire(Inf, false);  % the results alone
    if isempty(buffer), break; end
    % The last buffer is filled up with invalid lines.
    counts = [counts; buffer.results.strong(buffer.valid)]; %#ok<AGROW>
end
stream.close();

plot(counts);
xlabel('record');
ylabel('strong samples');
title(sprintf('%d samples have a magnitude of %d or more', sum(counts), strong.parameter_values));
