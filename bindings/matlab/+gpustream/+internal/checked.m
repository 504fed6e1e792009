function [status, out] = checked(owner, name, varargin)
%CHECKED Calls gpustream_<name>, and throws the last error of the handle `owner` if it fails.
[status, out] = gpustream.internal.call(['gpustream_' name], varargin{:});
if status < 0
    kinds = {'handle', 'argument', 'state', 'key', 'value', 'capacity', 'memory', 'file', 'no_device', 'device', ...
             'overflow', 'library', 'card', 'limit', 'hung', 'internal'};
    [~, bytes] = gpustream.internal.call('gpustream_last_error', owner, {'uint8', 4096}, uint64(4096));
    error(['gpustream:' kinds{min(-status, end)}], '%s', native2unicode(bytes(1:find(bytes == 0, 1) - 1).', 'UTF-8'));
end
end
