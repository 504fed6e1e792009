function argument = text(value)
%TEXT A row of characters or a string, as an argument in UTF-8.
if isstring(value) && isscalar(value), value = char(value); end
if ~ischar(value) || ~(isrow(value) || isempty(value)) || any(value == 0)
    error('gpustream:argument', 'text was expected, and a %s came; give a row of characters', class(value));
end
bytes = zeros(1, 0, 'uint8');
if ~isempty(value), bytes = unicode2native(value, 'UTF-8'); end
argument = {[bytes(:); uint8(0)]};
end
