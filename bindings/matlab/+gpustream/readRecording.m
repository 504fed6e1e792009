function recording = readRecording(path, which)
%READRECORDING Reads a recording, without using the library.
%
%   recording = gpustream.readRecording('scan.npy')          every buffer
%   recording = gpustream.readRecording('scan.npy', 5:8)     some, counted from 1
%
%   samples and the results are indexed as in Stream.acquire, with the buffer as one more axis. The fields are:
%
%   samples   the samples, if they were recorded
%   results   a struct with each recorded result, by its stage's name
%   result    the result of the key process, which is also results.result
%   rows      for each result that was recorded once for each block, the index's entry for each row that was read. Such
%             a result has the block as its last axis. The blocks are those that the chosen buffers lie in.
%   arrays    the type, unit and axes of the samples and of each result, by name. The axes are in MATLAB's order.
%   buffers   the index's entry for each buffer that was read
%   start     the first line of the index
%   count     the number of buffers in the recording
%   after     what is missing after the last buffer; empty if the recording was cut short
[stem, path] = findRecording(char(path));
[start, entries, rows, after] = readIndex([stem '.index.jsonl'], path);
arrays = listArrays(start, char(path), stem);

count = numel(entries);
isWhole = ~isempty(after);
for array = arrays
    rowsInFile = readArray(array.path, []);
    if array.buffersPerRow == 1
        count = min(count, rowsInFile);
    else
        isWhole = isWhole && rowsInFile == numel(rowsOf(rows, array.name));
    end
end
if ~isWhole || count < numel(entries)
    after = [];
    warning('gpustream:cutShort', '"%s" was cut short, or its index is damaged; `gpustream info` says which', path);
end
if nargin < 2, which = 1:count; end
if ~isnumeric(which) || ~all(ismember(which(:), 1:count))
    error('gpustream:argument', 'the recording has buffers 1 to %d; ask for some of those', count);
end

recording = struct('start', start, 'count', count, 'buffers', [], 'after', after, 'samples', [], 'result', [], ...
                   'results', struct(), 'rows', struct(), 'arrays', describeArrays(start));
recording.buffers = [entries{which}];
sequences = cellfun(@(entry) entry.sequence, entries(which));
for array = arrays
    chosen = which;
    if array.buffersPerRow > 1
        [chosen, recording.rows.(array.name)] = chooseRows(array, rowsOf(rows, array.name), sequences);
    end
    [~, values] = readArray(array.path, chosen);
    if strcmp(array.name, 'samples')
        recording.samples = values;
    else
        recording.results.(array.name) = values;
    end
end
if isfield(recording.results, 'result'), recording.result = recording.results.result; end
end

function [stem, path] = findRecording(path)
% The recording's name, without and with its ending. The file of a result, such as scan.results.npy, stands for scan.npy.
[folder, name] = fileparts(path);
stem = fullfile(folder, name);
[~, withoutResult] = fileparts(name);
shorterStem = fullfile(folder, withoutResult);
if ~isfile([stem '.index.jsonl']) && isfile(path) && isfile([shorterStem '.index.jsonl'])
    stem = shorterStem;
    path = [stem '.npy'];
end
if ~isfile([stem '.index.jsonl']) && isfile([stem '.0000.index.jsonl'])
    error('gpustream:file', '"%s" was recorded in parts; read each by its own name, such as "%s.0000.npy"', path, stem);
end
end

function [start, entries, rows, after] = readIndex(indexPath, path)
% The first line, the lines of the buffers, the lines of the rows that span blocks, and the gap in the last line.
file = openFile(indexPath);
lines = strsplit(native2unicode(fread(file, [1 Inf], '*uint8'), 'UTF-8'), char(10));
fclose(file);
start = jsondecode(lines{1});
if start.version > 2
    error('gpustream:file', '"%s" has format version %d; use a newer gpustream', path, start.version);
end
entries = {};
rows = {};
after = [];
for line = lines(2:end)
    try
        entry = jsondecode(line{1});
    catch
        break;  % a crash may leave half a line
    end
    if isfield(entry, 'valid')
        entries{end + 1} = bufferEntry(entry); %#ok<AGROW>
    elseif isfield(entry, 'array')
        rows{end + 1} = entry; %#ok<AGROW>
    else
        after = struct('lost', entry.lost, 'restarts', entry.restarts, 'overflows', entry.overflows);
        if isfield(entry, 'error')
            warning('gpustream:runFailed', 'the run that "%s" recorded ended in an error: %s', path, entry.error);
        end
        break;
    end
end
end

function entry = bufferEntry(line)
% Only the first line of a new calibration has settings and arrays, and the structs of an array need the same fields.
entry = rmfield(line, 'flags');
entry.valid = line.valid(:) == '1';
if ~isfield(entry, 'settings'), entry.settings = []; end
if ~isfield(entry, 'arrays'), entry.arrays = []; end
if ~isempty(entry.arrays), entry.arrays = describeArrays(line); end
flags = gpustream.internal.flagged(line.flags);
for name = fieldnames(flags).'
    entry.(name{1}) = flags.(name{1});
end
end

function arrays = listArrays(start, path, stem)
% The name and the file of each array, and the number of buffers that one of its rows stands for.
if start.version == 1
    names = struct('samples', {{'samples'}}, 'results', {{'result'}}, 'both', {{'samples', 'result'}});
    paths = {path, [stem '.results.npy']};
    names = names.(start.holds);
    arrays = struct('name', names, 'path', paths(1:numel(names)), 'buffersPerRow', 1);
    return;
end
names = {start.arrays.name};
paths = cellfun(@(name) [stem '.' name '.npy'], names, 'UniformOutput', false);
paths(strcmp(names, 'samples')) = {path};
arrays = struct('name', names, 'path', paths, 'buffersPerRow', {start.arrays.buffers_per_row});
end

function described = describeArrays(line)
% The arrays of a line of the index, by name.
described = struct();
if ~isfield(line, 'arrays'), return; end
for array = line.arrays(:).'
    array.axes = flipud(array.axes(:));
    described.(array.name) = array;
end
end

function rows = rowsOf(rows, name)
rows = rows(cellfun(@(row) strcmp(row.array, name), rows));
end

function [chosen, entries] = chooseRows(array, rows, sequences)
% The numbers and the lines of the rows whose blocks have any of the buffers with these sequence numbers.
rows = rows(1:min(numel(rows), readArray(array.path, [])));
blocks = cellfun(@(row) floor(row.last_sequence / array.buffersPerRow), rows);
chosen = find(ismember(blocks, floor(sequences / array.buffersPerRow)));
entries = [rows{chosen}];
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
types = struct('i2', 'int16', 'f4', 'single', 'f8', 'double', 'c8', 'single', 'u1', 'uint8', 'i8', 'int64');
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
values = reshape(values, [shape(1:end - 1), numel(which), 1]);
end
