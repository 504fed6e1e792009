function [config, tidy] = configure(pairs)
%CONFIGURE A config from name-value pairs, or a struct of them. It is freed when `tidy` is cleared.
if isscalar(pairs) && isstruct(pairs{1}) && isscalar(pairs{1})
    pairs = reshape([fieldnames(pairs{1}), struct2cell(pairs{1})].', 1, []);
end
if mod(numel(pairs), 2) ~= 0
    error('gpustream:argument', 'settings come in pairs, such as ''record_len'', 2048');
end
[~, config] = gpustream.internal.checked(uint64(0), 'config_new', {'uint64', 1});
tidy = onCleanup(@() gpustream.internal.call('gpustream_config_free', config));
for k = 1:2:numel(pairs)
    key = gpustream.internal.text(pairs{k});
    value = pairs{k + 1};
    % A background for two channels is indexed (channel, sample), as a record is.
    channels = strcmp(pairs{k}, 'background_values') && ismatrix(value) && size(value, 1) == 2;
    if (isnumeric(value) || islogical(value)) && isreal(value) && (isvector(value) || channels)
        gpustream.internal.checked(config, 'config_set_array', config, key, {double(full(value(:)))}, uint64(numel(value)));
    elseif ischar(value) || isstring(value)
        gpustream.internal.checked(config, 'config_set', config, key, gpustream.internal.text(value));
    else
        error('gpustream:value', '%s is a %s of size %s; give text, a real number or a vector', pairs{k}, class(value), mat2str(size(value)));
    end
end
end
