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
% A settings file is read first, so that the other keys overrule it.
keys = 1:2:numel(pairs);
isFile = cellfun(@(key) isequal(key, 'config'), pairs(keys));
for k = [keys(isFile), keys(~isFile)]
    gpustream.internal.text(pairs{k});  % refuses anything but text
    setValue(config, char(pairs{k}), pairs{k + 1});
end
end

function setValue(config, key, value)
% Sets one key, or all the keys in the struct of `stage` or of `stage.NAME`.
parts = strsplit(key, '.');
isOfStage = strcmp(parts{1}, 'stage');
if isOfStage && numel(parts) <= 2 && isstruct(value)
    setFields(config, key, value);
    return;
end
if isOfStage && (iscellstr(value) || isstring(value))
    % A list holds the lines of a kernel's code, or words such as the names of axes.
    separator = ',';
    if strcmp(parts{end}, 'code'), separator = newline; end
    value = strjoin(reshape(cellstr(value), 1, []), separator);
end
if isOfStage && strcmp(parts{end}, 'filter_values') && isnumeric(value) && ~isreal(value)
    setValue(config, strjoin([parts(1:end - 1), {'filter_imag_values'}], '.'), imag(value));
    value = real(value);
end
% A background for up to 8 channels is indexed (channel, sample), as a record is.
isBackground = strcmp(parts{end}, 'background_values') && ismatrix(value) && any(size(value, 1) == 2:8);
name = gpustream.internal.text(key);
if (isnumeric(value) || islogical(value)) && isreal(value) && (isvector(value) || isBackground)
    gpustream.internal.checked(config, 'config_set_array', config, name, {double(full(value(:)))}, uint64(numel(value)));
elseif ischar(value) || isstring(value)
    gpustream.internal.checked(config, 'config_set', config, name, gpustream.internal.text(value));
else
    error('gpustream:value', '%s is a %s of size %s; give text, a real number or a vector', key, class(value), mat2str(size(value)));
end
end

function setFields(config, prefix, fields)
% Sets the key prefix.FIELD for each field of a struct.
if ~isscalar(fields)
    error('gpustream:value', '%s is an array of %d structs; give one, and put a list in double braces, as in struct(''over'', {{''line'', ''record''}})', ...
          prefix, numel(fields));
end
names = fieldnames(fields);
if isempty(names) && ~strcmp(prefix, 'stage')
    error('gpustream:value', '%s has no keys; give it some, or leave it out', prefix);
end
for k = 1:numel(names)
    setValue(config, [prefix '.' names{k}], fields.(names{k}));
end
end
