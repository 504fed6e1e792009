/* gpustream for LabVIEW's Import Shared Library wizard: no includes, structs or callbacks.
 * gpustream.h says what each function does. Generated: do not edit. MIT OR Apache-2.0. */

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

int gpustream_config_new(unsigned long long *config);
int gpustream_config_free(unsigned long long config);
int gpustream_config_set(unsigned long long config, const char *key, const char *value);
int gpustream_config_set_int(unsigned long long config, const char *key, long long value);
int gpustream_config_set_double(unsigned long long config, const char *key, double value);
int gpustream_config_set_array(unsigned long long config, const char *key, const double *values, unsigned long long count);
int gpustream_config_set_cuda_context(unsigned long long config, void *context);
int gpustream_config_set_opencl_context(unsigned long long config, void *context, void *device);
int gpustream_config_adopt_card(unsigned long long config, void *control_unit, int adq_num);
int gpustream_open(unsigned long long config, unsigned long long *stream);
int gpustream_close(unsigned long long stream);
int gpustream_start(unsigned long long stream);
int gpustream_stop(unsigned long long stream);
int gpustream_cancel(unsigned long long stream);
int gpustream_calibrate(unsigned long long stream, unsigned long long config, unsigned long long *number);
int gpustream_recording_start(unsigned long long stream, const char *path, unsigned long long buffers, unsigned long long volume_lines);
int gpustream_recording_stop(unsigned long long stream);
int gpustream_reader_open(unsigned long long stream, unsigned int mode, unsigned int share, unsigned long long *reader);
int gpustream_reader_close(unsigned long long reader);
int gpustream_get_int(unsigned long long stream, const char *key, long long *out);
int gpustream_get_ints(unsigned long long stream, const char *keys, long long *to, unsigned long long capacity);
int gpustream_get_double(unsigned long long stream, const char *key, double *out);
int gpustream_get_string(unsigned long long stream, const char *key, char *to, unsigned long long capacity);
int gpustream_acquire_handle(unsigned long long stream, unsigned int timeout_ms, unsigned long long *buffer);
int gpustream_release(unsigned long long buffer);
int gpustream_release_on(unsigned long long buffer, unsigned long long queue);
int gpustream_read_samples(unsigned long long buffer, short *to, unsigned long long capacity);
int gpustream_read_valid(unsigned long long buffer, unsigned int *to, unsigned long long capacity);
int gpustream_read_result(unsigned long long buffer, float *to, unsigned long long capacity);
int gpustream_read_result_bytes(unsigned long long buffer, void *to, unsigned long long capacity);
int gpustream_buffer_get(unsigned long long buffer, const char *key, unsigned long long *out);
int gpustream_get_writing_event(unsigned long long buffer, unsigned long long *event);
int gpustream_set_writing_event(unsigned long long buffer, unsigned long long event);
int gpustream_add_reading_event(unsigned long long buffer, unsigned long long event);
int gpustream_get_reading_events(unsigned long long buffer, unsigned long long *to, unsigned long long capacity, unsigned long long *count);
int gpustream_sync(unsigned long long buffer, unsigned int readonly, unsigned int timeout_ms);
int gpustream_event_new(unsigned long long *event);
int gpustream_event_finish(unsigned long long event);
int gpustream_event_wait(unsigned long long event, unsigned int timeout_ms);
int gpustream_event_free(unsigned long long event);
int gpustream_external_push(unsigned long long stream, const short *samples, unsigned long long count, unsigned int timeout_ms, unsigned long long *taken);
int gpustream_external_push_planar(unsigned long long stream, const short *a, const short *b, unsigned long long count, unsigned int timeout_ms, unsigned long long *taken);
int gpustream_external_lend(unsigned long long stream, unsigned int timeout_ms, unsigned long long *address, unsigned long long *capacity);
int gpustream_external_commit(unsigned long long stream, unsigned long long count);
int gpustream_external_overflow(unsigned long long stream);
int gpustream_external_end(unsigned long long stream);
int gpustream_card_lock(unsigned long long stream, unsigned int timeout_ms, void **control_unit, int *adq_num);
int gpustream_card_unlock(unsigned long long stream);
int gpustream_last_error(unsigned long long handle, char *to, unsigned long long capacity);
int gpustream_version(char *to, unsigned long long capacity);
int gpustream_devices(char *to, unsigned long long capacity);
int gpustream_log_level(unsigned int level);
int gpustream_log_poll(unsigned int *level, char *to, unsigned long long capacity);
int gpustream_labview_reserve(void **instance);
int gpustream_labview_unreserve(void **instance);
int gpustream_labview_abort(void **instance);
int gpustream_labview_open(unsigned long long config, void **instance, unsigned long long *stream);
int gpustream_labview_acquire(unsigned long long stream, unsigned int timeout_ms, void **instance, unsigned long long *buffer);
int gpustream_sample_index(unsigned long long line, unsigned long long record, unsigned long long sample, unsigned long long channel, unsigned long long record_len, unsigned long long nof_rec_line, unsigned long long stream_channels, unsigned long long *out);
int gpustream_sample_index_1ch(unsigned long long line, unsigned long long record, unsigned long long sample, unsigned long long record_len, unsigned long long nof_rec_line, unsigned long long *out);
int gpustream_sample_index_2ch(unsigned long long line, unsigned long long record, unsigned long long sample, unsigned long long channel, unsigned long long record_len, unsigned long long nof_rec_line, unsigned long long *out);
int gpustream_sample(const short *samples, unsigned long long line, unsigned long long record, unsigned long long sample, unsigned long long channel, unsigned long long record_len, unsigned long long nof_rec_line, unsigned long long stream_channels, short *out);
int gpustream_sample_1ch(const short *samples, unsigned long long line, unsigned long long record, unsigned long long sample, unsigned long long record_len, unsigned long long nof_rec_line, short *out);
int gpustream_sample_2ch(const short *samples, unsigned long long line, unsigned long long record, unsigned long long sample, unsigned long long channel, unsigned long long record_len, unsigned long long nof_rec_line, short *out);
int gpustream_record_start(unsigned long long line, unsigned long long record, unsigned long long record_len, unsigned long long nof_rec_line, unsigned long long stream_channels, unsigned long long *out);
int gpustream_line_start(unsigned long long line, unsigned long long record_len, unsigned long long nof_rec_line, unsigned long long stream_channels, unsigned long long *out);
int gpustream_buffer_samples(unsigned long long record_len, unsigned long long nof_rec_line, unsigned long long nof_lines_buf, unsigned long long stream_channels, unsigned long long *out);
int gpustream_buffer_bytes(unsigned long long record_len, unsigned long long nof_rec_line, unsigned long long nof_lines_buf, unsigned long long stream_channels, unsigned long long *out);
int gpustream_valid_bytes(unsigned long long nof_lines_buf, unsigned long long *out);
int gpustream_line_valid(const unsigned int *valid, unsigned long long line, unsigned int *out);
int gpustream_marker_slot(unsigned int marker, unsigned int *out);
int gpustream_sim_sample(unsigned long long sequence, unsigned long long index, short *out);
