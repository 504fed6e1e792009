function fields = flagged(flags)
%FLAGGED A buffer's flags, as a number and one by one.
on = bitand(flags, [1 2 4 8]) > 0;
fields = struct('flags', flags, 'after_overflow', on(1), 'valid_uncertain', on(2), 'unverified', on(3), 'after_restart', on(4));
end
