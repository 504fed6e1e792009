/* gpustream for LabVIEW's Import Shared Library wizard: no includes, structs or callbacks.
 * gpustream.h says what each function does. Generated: do not edit. MIT OR Apache-2.0. */

#if defined(__GNUC__) && !defined(__int64)
#define __int64 long long
#endif

#define GPUSTREAM_OK 0
#define GPUSTREAM_TIMEOUT 1
#define GPUSTREAM_END 2
#define GPUSTREAM_TORN 3
#define GPUSTREAM_CANCELLED 4
#define GPUSTREAM_ERROR_HANDLE -1
#define GPUSTREAM_ERROR_ARGUMENT -2
#define GPUSTREAM_ERROR_STATE -3
#define GPUSTREAM_ERROR_KEY -4
#define GPUSTREAM_ERROR_VALUE -5
#define GPUSTREAM_ERROR_CAPACITY -6
#define GPUSTREAM_ERROR_MEMORY -7
#define GPUSTREAM_ERROR_FILE -8
#define GPUSTREAM_ERROR_NO_DEVICE -9
#define GPUSTREAM_ERROR_DEVICE -10
#define GPUSTREAM_ERROR_OVERFLOW -11
#define GPUSTREAM_ERROR_LIBRARY -12
#define GPUSTREAM_ERROR_CARD -13
#define GPUSTREAM_ERROR_LIMIT -14
#define GPUSTREAM_ERROR_HUNG -15
#define GPUSTREAM_ERROR_INTERNAL -16
#define GPUSTREAM_FOREVER 4294967295
#define GPUSTREAM_AFTER_OVERFLOW 1
#define GPUSTREAM_VALID_UNCERTAIN 2
#define GPUSTREAM_UNVERIFIED 4
#define GPUSTREAM_AFTER_RESTART 8
#define GPUSTREAM_MEMORY_HOST 0
#define GPUSTREAM_MEMORY_CUDA 1
#define GPUSTREAM_MEMORY_OPENCL 2
#define GPUSTREAM_RESULT_NONE 0
#define GPUSTREAM_RESULT_FLOAT32 1
#define GPUSTREAM_RESULT_FLOAT64 2
#define GPUSTREAM_RESULT_COMPLEX64 3
#define GPUSTREAM_RESULT_UINT8 4
#define GPUSTREAM_RESULT_INT16 5
#define GPUSTREAM_RESULT_INT64 6
#define GPUSTREAM_HEADER_MISSING 1
#define GPUSTREAM_HEADER_DAMAGED 2
#define GPUSTREAM_LEVEL_MIN 0
#define GPUSTREAM_LEVEL_MAX 1
#define GPUSTREAM_LEVEL_MEAN 2
#define GPUSTREAM_LEVEL_RMS 3
#define GPUSTREAM_LEVEL_CLIPPED 4
#define GPUSTREAM_LEVEL_BEYOND 5
#define GPUSTREAM_LEVEL_SAMPLES 6
#define GPUSTREAM_LEVEL_SUM 7
#define GPUSTREAM_LEVEL_SQUARES_HIGH 8
#define GPUSTREAM_LEVEL_SQUARES_LOW 9
#define GPUSTREAM_LEVELS 10
#define GPUSTREAM_READER_IN_ORDER 0
#define GPUSTREAM_READER_NEWEST 1
#define GPUSTREAM_LOG_OFF 0
#define GPUSTREAM_LOG_ERROR 1
#define GPUSTREAM_LOG_WARNING 2
#define GPUSTREAM_LOG_INFO 3

int gpustream_config_new(unsigned __int64 *config);
int gpustream_config_free(unsigned __int64 config);
int gpustream_config_set(unsigned __int64 config, const char *key, const char *value);
int gpustream_config_set_int(unsigned __int64 config, const char *key, __int64 value);
int gpustream_config_set_double(unsigned __int64 config, const char *key, double value);
int gpustream_config_set_array(unsigned __int64 config, const char *key, const double *values, unsigned __int64 count);
int gpustream_config_set_cuda_context(unsigned __int64 config, void *context);
int gpustream_config_set_opencl_context(unsigned __int64 config, void *context, void *device);
int gpustream_config_adopt_card(unsigned __int64 config, void *control_unit, int adq_num);
int gpustream_open(unsigned __int64 config, unsigned __int64 *stream);
int gpustream_close(unsigned __int64 stream);
int gpustream_start(unsigned __int64 stream);
int gpustream_stop(unsigned __int64 stream);
int gpustream_cancel(unsigned __int64 stream);
int gpustream_calibrate(unsigned __int64 stream, unsigned __int64 config, unsigned __int64 *number);
int gpustream_recording_start(unsigned __int64 stream, const char *path, unsigned __int64 buffers, unsigned __int64 volume_lines);
int gpustream_recording_stop(unsigned __int64 stream);
int gpustream_reader_open(unsigned __int64 stream, unsigned int mode, unsigned int share, unsigned __int64 *reader);
int gpustream_reader_close(unsigned __int64 reader);
int gpustream_get_int(unsigned __int64 stream, const char *key, __int64 *out);
int gpustream_get_ints(unsigned __int64 stream, const char *keys, __int64 *to, unsigned __int64 capacity);
int gpustream_get_double(unsigned __int64 stream, const char *key, double *out);
int gpustream_get_string(unsigned __int64 stream, const char *key, char *to, unsigned __int64 capacity);
int gpustream_acquire_handle(unsigned __int64 stream, unsigned int timeout_ms, unsigned __int64 *buffer);
int gpustream_release(unsigned __int64 buffer);
int gpustream_release_on(unsigned __int64 buffer, unsigned __int64 queue);
int gpustream_read_samples(unsigned __int64 buffer, short *to, unsigned __int64 capacity);
int gpustream_read_valid(unsigned __int64 buffer, unsigned int *to, unsigned __int64 capacity);
int gpustream_read_result(unsigned __int64 buffer, float *to, unsigned __int64 capacity);
int gpustream_read_result_bytes(unsigned __int64 buffer, void *to, unsigned __int64 capacity);
int gpustream_read_stage(unsigned __int64 buffer, const char *name, float *to, unsigned __int64 capacity);
int gpustream_read_stage_bytes(unsigned __int64 buffer, const char *name, unsigned __int64 offset, void *to, unsigned __int64 bytes);
int gpustream_pinned_alloc(unsigned __int64 stream, unsigned __int64 bytes, unsigned __int64 *address);
int gpustream_pinned_register(unsigned __int64 stream, unsigned __int64 address, unsigned __int64 bytes);
int gpustream_pinned_free(unsigned __int64 stream, unsigned __int64 address);
int gpustream_buffer_get(unsigned __int64 buffer, const char *key, unsigned __int64 *out);
int gpustream_export_dlpack(unsigned __int64 buffer, const char *name, void **tensor);
int gpustream_get_writing_event(unsigned __int64 buffer, unsigned __int64 *event);
int gpustream_set_writing_event(unsigned __int64 buffer, unsigned __int64 event);
int gpustream_add_reading_event(unsigned __int64 buffer, unsigned __int64 event);
int gpustream_get_reading_events(unsigned __int64 buffer, unsigned __int64 *to, unsigned __int64 capacity, unsigned __int64 *count);
int gpustream_sync(unsigned __int64 buffer, unsigned int readonly, unsigned int timeout_ms);
int gpustream_event_new(unsigned __int64 *event);
int gpustream_event_finish(unsigned __int64 event);
int gpustream_event_wait(unsigned __int64 event, unsigned int timeout_ms);
int gpustream_event_free(unsigned __int64 event);
int gpustream_external_push(unsigned __int64 stream, const short *samples, unsigned __int64 count, unsigned int timeout_ms, unsigned __int64 *taken);
int gpustream_external_push_planar(unsigned __int64 stream, const short *a, const short *b, unsigned __int64 count, unsigned int timeout_ms, unsigned __int64 *taken);
int gpustream_external_lend(unsigned __int64 stream, unsigned int timeout_ms, unsigned __int64 *address, unsigned __int64 *capacity);
int gpustream_external_commit(unsigned __int64 stream, unsigned __int64 count);
int gpustream_external_overflow(unsigned __int64 stream);
int gpustream_external_end(unsigned __int64 stream);
int gpustream_card_lock(unsigned __int64 stream, unsigned int timeout_ms, void **control_unit, int *adq_num);
int gpustream_card_unlock(unsigned __int64 stream);
int gpustream_card_trigger(unsigned __int64 stream, unsigned int count);
int gpustream_last_error(unsigned __int64 handle, char *to, unsigned __int64 capacity);
int gpustream_version(char *to, unsigned __int64 capacity);
int gpustream_devices(char *to, unsigned __int64 capacity);
int gpustream_log_level(unsigned int level);
int gpustream_log_poll(unsigned int *level, char *to, unsigned __int64 capacity);
int gpustream_labview_reserve(void **instance);
int gpustream_labview_unreserve(void **instance);
int gpustream_labview_abort(void **instance);
int gpustream_labview_open(unsigned __int64 config, void **instance, unsigned __int64 *stream);
int gpustream_labview_acquire(unsigned __int64 stream, unsigned int timeout_ms, void **instance, unsigned __int64 *buffer);
int gpustream_stage_address(unsigned __int64 buffer, const char *name, unsigned __int64 *address);
int gpustream_sample_index(unsigned __int64 line, unsigned __int64 record, unsigned __int64 sample, unsigned __int64 channel, unsigned __int64 record_len, unsigned __int64 nof_rec_line, unsigned __int64 stream_channels, unsigned __int64 *out);
int gpustream_sample_index_1ch(unsigned __int64 line, unsigned __int64 record, unsigned __int64 sample, unsigned __int64 record_len, unsigned __int64 nof_rec_line, unsigned __int64 *out);
int gpustream_sample_index_2ch(unsigned __int64 line, unsigned __int64 record, unsigned __int64 sample, unsigned __int64 channel, unsigned __int64 record_len, unsigned __int64 nof_rec_line, unsigned __int64 *out);
int gpustream_sample(const short *samples, unsigned __int64 line, unsigned __int64 record, unsigned __int64 sample, unsigned __int64 channel, unsigned __int64 record_len, unsigned __int64 nof_rec_line, unsigned __int64 stream_channels, short *out);
int gpustream_sample_1ch(const short *samples, unsigned __int64 line, unsigned __int64 record, unsigned __int64 sample, unsigned __int64 record_len, unsigned __int64 nof_rec_line, short *out);
int gpustream_sample_2ch(const short *samples, unsigned __int64 line, unsigned __int64 record, unsigned __int64 sample, unsigned __int64 channel, unsigned __int64 record_len, unsigned __int64 nof_rec_line, short *out);
int gpustream_record_start(unsigned __int64 line, unsigned __int64 record, unsigned __int64 record_len, unsigned __int64 nof_rec_line, unsigned __int64 stream_channels, unsigned __int64 *out);
int gpustream_line_start(unsigned __int64 line, unsigned __int64 record_len, unsigned __int64 nof_rec_line, unsigned __int64 stream_channels, unsigned __int64 *out);
int gpustream_buffer_samples(unsigned __int64 record_len, unsigned __int64 nof_rec_line, unsigned __int64 nof_lines_buf, unsigned __int64 stream_channels, unsigned __int64 *out);
int gpustream_buffer_bytes(unsigned __int64 record_len, unsigned __int64 nof_rec_line, unsigned __int64 nof_lines_buf, unsigned __int64 stream_channels, unsigned __int64 *out);
int gpustream_valid_bytes(unsigned __int64 nof_lines_buf, unsigned __int64 *out);
int gpustream_line_valid(const unsigned int *valid, unsigned __int64 line, unsigned int *out);
int gpustream_marker_slot(unsigned int marker, unsigned int *out);
int gpustream_sim_sample(unsigned __int64 sequence, unsigned __int64 index, short *out);
