% Taking a 16 MiB buffer through the class, against a bare MEX function, turn about.
stream = gpustream.Stream('device', 'host', 'rate', 0, 'nof_lines_buf', 8);
stream.start();
times = zeros(2, 60);
for k = 1:60
    pause(0.02), began = tic; buffer = stream.acquire(); times(1, k) = toc(began); clear buffer;
    pause(0.02), began = tic; samples = bare_take(stream.handle, 2^23); times(2, k) = toc(began); clear samples;
end
times = median(times, 2);
printf('the class takes %.1f ms for 16 MiB, %.2f times a bare MEX function\n', 1e3 * times(1), times(1) / times(2));
