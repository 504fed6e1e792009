% A live B-scan from the simulator. For a card, add 'source', 'adq7' and your calibration.
stream = gpustream.Stream('sim_signal', 'fringes', 'nof_lines_buf', 1, 'buffers', 200, 'reader', 'newest', ...
                          'process', 'spectrum', 'background', 'line', 'spectrum_output', 'u8');
picture = imagesc(zeros(stream.get('bins'), stream.get('nof_rec_line'), 'uint8'), [0 255]);
colormap(gray);
xlabel('record');
ylabel('bin');

stream.start();
while ishandle(picture)
    buffer = stream.acquire(Inf, false);  % the result alone
    if isempty(buffer), break; end
    set(picture, 'CData', squeeze(buffer.result));
    title(sprintf('buffer %d, %d skipped', buffer.sequence, buffer.lost_before));
    drawnow;
end
stream.close();
