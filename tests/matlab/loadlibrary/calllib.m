function status = calllib(~, name, varargin)
% Holds each argument against the prototype file, then calls through the thunk that it names.
global loaded
row = find(strcmp(loaded.name, name));
assert(numel(loaded.RHS{row}), numel(varargin));
values = varargin;
outputs = cellfun(@(value) isa(value, 'libpointer'), values);
if any(outputs), values{outputs} = values{outputs}.Value; end
pointers = ~cellfun(@isempty, strfind(loaded.RHS{row}, 'Ptr'));
assert(cellfun(@class, values, 'UniformOutput', false), strrep(loaded.RHS{row}, 'Ptr', ''));
[status, out] = through_thunk(gpustream.internal.library(), loaded.thunkname{row}, name, pointers + outputs, values{:});
if any(outputs)
    pointer = varargin{outputs};
    pointer.Value = out;
end
end
