function recording = readRecording(path, which)
%READRECORDING Reads a recording, without using the library.
%
%   recording = gpustream.readRecording('scan.npy')          every buffer
%   recording = gpustream.readRecording('scan.npy', 5:8)     some, counted from 1
%
%   samples and result are indexed as in Stream.acquire, with the buffer as one more axis. The other fields are:
%
%   buffers   the index's entry for each buffer that was read
%   start     the first line of the index
%   count     the number of buffers in the recording
%   after     what is missing after the last buffer; empty if the recording was cut short
[folder, name] = fileparts(char(path));
stem = fullfile(folder, name);
file = openFile([stem '.index.jsonl']);
lines = strsplit(native2unicode(fread(file, [1 Inf], '*uint8'), 'UTF-8'), char(10));
fclose(file);
start = jsondecode(lines{1});
if start.version > 1
    error('gpustream:file', '"%s" has format version %d; use a newer gpustream', path, start.version);
end
recording = struct('start', start, 'count', 0, 'buffers', [], 'after', [], 'samples', [], 'result', []);
entries = {};
for line = lines(2:end)
    try
        entry = jsondecode(line{1});
    catch
        break;  % a crash may leave half a line
    end
    if ~isfield(entry, 'valid')
        recording.after = struct('lost', entry.lost, 'restarts', entry.restarts, 'overflows', entry.overflows);
        if isfield(entry, 'error')
            warning('gpustream:runFailed', 'the run that "%s" recorded ended in an error: %s', path, entry.error);
        end
        break;
    end
    entry.valid = entry.valid(:) == '1';
    flags = gpustream.internal.flagged(entry.flags);
    entries{end + 1} = cell2struct([struct2cell(rmfield(entry, 'flags')); struct2cell(flags)], ...
                                   [fieldnames(rmfield(entry, 'flags')); fieldnames(flags)]); %#ok<AGROW>
end

arrays = struct('samples', {{'samples', char(path)}}, 'results', {{'result', char(path)}}, ...
                'both', {{'samples', char(path); 'result', [stem '.results.npy']}});
arrays = arrays.(start.holds);
recording.count = min([numel(entries); cellfun(@(path) readArray(path, []), arrays(:, 2))]);
if recording.count < numel(entries), recording.after = []; end
if isempty(recording.after)
    warning('gpustream:cutShort', '"%s" was cut short, or its index is damaged; `gpustream info` says which', path);
end
if nargin < 2, which = 1:recording.count; end
if ~isnumeric(which) || ~all(ismember(which(:), 1:recording.count))
    error('gpustream:argument', 'the recording has buffers 1 to %d; ask for some of those', recording.count);
end
recording.buffers = [entries{which}];
for row = 1:size(arrays, 1)
    [~, recording.(arrays{row, 1})] = readArray(arrays{row, 2}, which);
end
end

function file = openFile(path)
[file, cause] = fopen(path, 'r', 'ieee-le');
if file < 0
    error('gpustream:file', 'cannot open "%s" (%s); keep a recording''s files together', path, cause);
end
end

function [count, values] = readArray(path, which)
file = openFile(path);
tidy = onCleanup(@() fclose(file)); %#ok<NASGU>
header = fread(file, [1 512], '*uint8');
parts = regexp(char(min(header(11:end), 127)), '''descr'': ''[<|](\w+)'', ''fortran_order'': False, ''shape'': \(([\d, ]+)\)', 'tokens', 'once');
types = struct('i2', 'int16', 'f4', 'single', 'f8', 'double', 'c8', 'single', 'u1', 'uint8');
if numel(header) < 512 || isempty(parts) || ~isfield(types, parts{1}) || ~isequal(header(9:10), uint8([246 1]))
    error('gpustream:file', '"%s" is not as gpustream recorded it; restore it', path);
end
shape = fliplr(sscanf(parts{2}, '%f,').');
each = prod(shape(1:end - 1));
bytes = each * str2double(parts{1}(2:end));
fseek(file, 0, 'eof');
count = min(shape(end), floor((ftell(file) - 512) / bytes));
values = zeros(each * (1 + strcmp(parts{1}, 'c8')), numel(which), types.(parts{1}));
for column = 1:numel(which)
    fseek(file, 512 + (which(column) - 1) * bytes, 'bof');
    values(:, column) = fread(file, size(values, 1), ['*' class(values)]);
end
if strcmp(parts{1}, 'c8'), values = complex(values(1:2:end, :), values(2:2:end, :)); end
values = reshape(values, [shape(1:end - 1), numel(which)]);
end
