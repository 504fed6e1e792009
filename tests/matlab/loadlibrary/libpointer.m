classdef libpointer < handle
    properties
        DataType
        Value
    end
    methods
        function self = libpointer(type, value)
            assert(type, [class(value) 'Ptr']);
            self.DataType = type;
            self.Value = value;
        end
    end
end
