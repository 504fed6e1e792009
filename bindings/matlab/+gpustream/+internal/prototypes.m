function [methodinfo, structs, enuminfo, ThunkLibName] = prototypes()
%PROTOTYPES For loadlibrary, which then needs no compiler. Generated from gpustream.h: do not edit.
rows = {
    'gpustream_config_new', {'uint64Ptr'}
    'gpustream_config_free', {'uint64'}
    'gpustream_config_set', {'uint64', 'uint8Ptr', 'uint8Ptr'}
    'gpustream_config_set_int', {'uint64', 'uint8Ptr', 'int64'}
    'gpustream_config_set_array', {'uint64', 'uint8Ptr', 'doublePtr', 'uint64'}
    'gpustream_config_set_cuda_context', {'uint64', 'uint8Ptr'}
    'gpustream_config_set_opencl_context', {'uint64', 'uint8Ptr', 'uint8Ptr'}
    'gpustream_config_adopt_card', {'uint64', 'uint8Ptr', 'int32'}
    'gpustream_open', {'uint64', 'uint64Ptr'}
    'gpustream_close', {'uint64'}
    'gpustream_start', {'uint64'}
    'gpustream_stop', {'uint64'}
    'gpustream_cancel', {'uint64'}
    'gpustream_calibrate', {'uint64', 'uint64', 'uint64Ptr'}
    'gpustream_recording_start', {'uint64', 'uint8Ptr', 'uint64', 'uint64'}
    'gpustream_recording_stop', {'uint64'}
    'gpustream_reader_open', {'uint64', 'uint32', 'uint32', 'uint64Ptr'}
    'gpustream_reader_close', {'uint64'}
    'gpustream_get_int', {'uint64', 'uint8Ptr', 'int64Ptr'}
    'gpustream_get_ints', {'uint64', 'uint8Ptr', 'int64Ptr', 'uint64'}
    'gpustream_get_double', {'uint64', 'uint8Ptr', 'doublePtr'}
    'gpustream_get_string', {'uint64', 'uint8Ptr', 'uint8Ptr', 'uint64'}
    'gpustream_acquire', {'uint64', 'uint32', 'uint64Ptr'}
    'gpustream_acquire_on', {'uint64', 'uint32', 'uint64', 'uint64Ptr'}
    'gpustream_acquire_handle', {'uint64', 'uint32', 'uint64Ptr'}
    'gpustream_release', {'uint64'}
    'gpustream_release_on', {'uint64', 'uint64'}
    'gpustream_read_samples', {'uint64', 'int16Ptr', 'uint64'}
    'gpustream_read_valid', {'uint64', 'uint32Ptr', 'uint64'}
    'gpustream_read_result', {'uint64', 'singlePtr', 'uint64'}
    'gpustream_read_result_bytes', {'uint64', 'uint8Ptr', 'uint64'}
    'gpustream_read_stage', {'uint64', 'uint8Ptr', 'singlePtr', 'uint64'}
    'gpustream_read_stage_bytes', {'uint64', 'uint8Ptr', 'uint64', 'uint8Ptr', 'uint64'}
    'gpustream_pinned_alloc', {'uint64', 'uint64', 'uint64Ptr'}
    'gpustream_pinned_register', {'uint64', 'uint64', 'uint64'}
    'gpustream_pinned_free', {'uint64', 'uint64'}
    'gpustream_buffer_get', {'uint64', 'uint8Ptr', 'uint64Ptr'}
    'gpustream_get_writing_event', {'uint64', 'uint64Ptr'}
    'gpustream_set_writing_event', {'uint64', 'uint64'}
    'gpustream_add_reading_event', {'uint64', 'uint64'}
    'gpustream_get_reading_events', {'uint64', 'uint64Ptr', 'uint64', 'uint64Ptr'}
    'gpustream_sync', {'uint64', 'uint32', 'uint32'}
    'gpustream_event_new', {'uint64Ptr'}
    'gpustream_event_finish', {'uint64'}
    'gpustream_event_wait', {'uint64', 'uint32'}
    'gpustream_event_free', {'uint64'}
    'gpustream_external_push', {'uint64', 'int16Ptr', 'uint64', 'uint32', 'uint64Ptr'}
    'gpustream_external_lend', {'uint64', 'uint32', 'uint64Ptr', 'uint64Ptr'}
    'gpustream_external_commit', {'uint64', 'uint64'}
    'gpustream_external_overflow', {'uint64'}
    'gpustream_external_end', {'uint64'}
    'gpustream_card_unlock', {'uint64'}
    'gpustream_card_trigger', {'uint64', 'uint32'}
    'gpustream_last_error', {'uint64', 'uint8Ptr', 'uint64'}
    'gpustream_version', {'uint8Ptr', 'uint64'}
    'gpustream_devices', {'uint8Ptr', 'uint64'}
    'gpustream_log_level', {'uint32'}
    'gpustream_log_poll', {'uint32Ptr', 'uint8Ptr', 'uint64'}
    'gpustream_stage_address', {'uint64', 'uint8Ptr', 'uint64Ptr'}
    'gpustream_line_start', {'uint64', 'uint64', 'uint64', 'uint64', 'uint64Ptr'}
    'gpustream_buffer_samples', {'uint64', 'uint64', 'uint64', 'uint64', 'uint64Ptr'}
    'gpustream_buffer_bytes', {'uint64', 'uint64', 'uint64', 'uint64', 'uint64Ptr'}
    'gpustream_valid_bytes', {'uint64', 'uint64Ptr'}
    'gpustream_line_valid', {'uint32Ptr', 'uint64', 'uint32Ptr'}
    'gpustream_marker_slot', {'uint32', 'uint32Ptr'}
    'gpustream_sim_sample', {'uint64', 'uint64', 'int16Ptr'}
};
same = @(value) repmat({value}, 1, size(rows, 1));
thunks = cellfun(@(kinds) sprintf('gpustream_matlab_thunk%d', numel(kinds)), rows(:, 2).', 'UniformOutput', false);
methodinfo = struct('name', {rows(:, 1).'}, 'calltype', {same('Thunk')}, 'LHS', {same('int32')}, ...
    'RHS', {rows(:, 2).'}, 'alias', {cell(1, 0)}, 'thunkname', {thunks});
structs = [];
enuminfo = [];
% The library has its own thunks.
ThunkLibName = gpustream.internal.library();
end
