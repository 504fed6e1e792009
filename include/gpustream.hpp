// gpustream for C++17: objects that own their handles, errors as exceptions, and a range-for over buffers.
//
// Each method calls the C function that its comment names, and gpustream.h gives that function's timeouts. A method
// blocks only if its comment says so. For a C function that has no method, write
// check(gpustream_x(stream.handle(), ...), stream.handle()).
//
// MIT OR Apache-2.0.
#ifndef GPUSTREAM_HPP
#define GPUSTREAM_HPP

#if __cplusplus < 201703L && (!defined(_MSVC_LANG) || _MSVC_LANG < 201703L)
#error "gpustream.hpp needs C++17; gpustream.h works with any C or C++"
#endif

#include <gpustream.h>

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace gpustream {

// The exception for a negative status. what() gives the cause, and how to fix it.
class Error : public std::runtime_error {
public:
    Error(int32_t status, const std::string &text) : std::runtime_error(text), status_(status) {}
    int32_t status() const noexcept { return status_; }

private:
    int32_t status_;
};

// Throws an Error with the last error text of `handle` if `status` is negative. Otherwise it returns `status`.
inline int32_t check(int32_t status, uint64_t handle = 0)
{
    if (status >= 0)
        return status;
    char text[2048] = "";
    gpustream_last_error(handle, text, sizeof text);
    throw Error(status, text);
}

// Converts a CUstream, a cl_command_queue, a CUevent or a cl_event to the integer that the C functions take.
// You still own the object.
struct Native {
    Native(uint64_t value) : value(value) {}
    template <class T> Native(T *pointer) : value(reinterpret_cast<uintptr_t>(pointer)) {}
    uint64_t value;
};

namespace detail {
// Owns a handle, and passes it to the function `end` on destruction.
class Handle {
public:
    Handle(uint64_t value, int32_t (*end)(uint64_t)) noexcept : value_(value), end_(end) {}
    Handle(Handle &&other) noexcept : value_(other.take()), end_(other.end_) {}
    Handle &operator=(Handle other) noexcept
    {
        std::swap(value_, other.value_);
        std::swap(end_, other.end_);
        return *this;
    }
    ~Handle()
    {
        if (value_)
            end_(value_);
    }
    uint64_t get() const noexcept { return value_; }
    uint64_t take() noexcept { return std::exchange(value_, 0); }

private:
    uint64_t value_;
    int32_t (*end_)(uint64_t);
};

// The key stage.NAME.KEY.
inline std::string stage_key(const std::string &name, const std::string &key) { return "stage." + name + "." + key; }

// The words of a text that has commas between them.
inline std::vector<std::string> split_at_commas(const std::string &text)
{
    std::vector<std::string> words;
    for (size_t start = 0; start < text.size(); start += words.back().size() + 1)
        words.push_back(text.substr(start, text.find(',', start) - start));
    return words;
}
} // namespace detail

// One axis of a result. The element with index i lies at start + i * step.
struct ResultAxis {
    std::string name;
    uint64_t length = 0;
    double start = 0;
    double step = 0;
    std::string unit; // of start and step: "s", "Hz", or empty
};

// What a stage's result, or the samples, consist of.
struct ResultShape {
    uint32_t type = GPUSTREAM_RESULT_NONE; // of the elements, as a GPUSTREAM_RESULT_ constant
    std::string unit;                      // of the elements, such as "codes", "V" or "dB", or empty
    std::vector<ResultAxis> axes;          // the slowest first; a single number has none
    uint64_t bytes = 0;                    // the size in the result's own type
    uint64_t floats = 0;                   // the size when it is read as floats
    uint64_t block = 0;                    // the number of buffers that the result spans
};

// Owns a config, which holds the settings for a stream: Config().set("record_len", 2048).set("device", "cuda").
class Config {
public:
    Config() : handle_(make(), gpustream_config_free) {}
    uint64_t handle() const noexcept { return handle_.get(); }

    // Sets a key from text, a number or an array, which is copied (gpustream_config_set, _set_double, _set_array).
    Config &set(const char *key, const std::string &value) { return done(gpustream_config_set(handle(), key, value.c_str())); }
    template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0> Config &set(const char *key, T value)
    {
        return done(gpustream_config_set_double(handle(), key, static_cast<double>(value)));
    }
    Config &set(const char *key, const std::vector<double> &values)
    {
        return done(gpustream_config_set_array(handle(), key, values.data(), values.size()));
    }
    // Sets a key of the stage `name`, as set() does with stage.NAME.KEY: set_stage("bscan", "kind", "spectrum").
    template <class T = std::vector<double>> Config &set_stage(const std::string &name, const std::string &key, const T &value)
    {
        return set(detail::stage_key(name, key).c_str(), value);
    }
    // Uses your CUcontext, which must outlive the stream (gpustream_config_set_cuda_context).
    Config &cuda_context(void *context) { return done(gpustream_config_set_cuda_context(handle(), context)); }
    // Uses your cl_context, which the stream retains (gpustream_config_set_opencl_context).
    Config &opencl_context(void *context, void *device = nullptr)
    {
        return done(gpustream_config_set_opencl_context(handle(), context, device));
    }
    // Streams from a card that you have opened, which must outlive the stream (gpustream_config_adopt_card).
    Config &adopt_card(void *unit, int32_t adq_num) { return done(gpustream_config_adopt_card(handle(), unit, adq_num)); }

private:
    static uint64_t make()
    {
        uint64_t config = 0;
        check(gpustream_config_new(&config));
        return config;
    }
    Config &done(int32_t status)
    {
        check(status, handle());
        return *this;
    }
    detail::Handle handle_;
};

// Holds an acquired buffer. buffer->sequence and so on give the fields of gpustream_buffer. The destructor releases
// the buffer, on its queue if it was acquired on one. In direct delivery, call release() yourself, because only its
// result says whether what you read was intact.
class Buffer {
public:
    Buffer(uint64_t stream, const gpustream_buffer &buffer, std::optional<uint64_t> queue) noexcept
        : stream_(stream), buffer_(buffer), queue_(queue)
    {
    }
    Buffer(Buffer &&other) noexcept : Buffer(other.stream_, other.buffer_, other.queue_) { other.buffer_.handle = 0; }
    Buffer &operator=(Buffer other) noexcept
    {
        std::swap(stream_, other.stream_);
        std::swap(buffer_, other.buffer_);
        std::swap(queue_, other.queue_);
        return *this;
    }
    // Releases the buffer, which blocks in direct delivery. If the queue is refused, the buffer stays held, so that it
    // is not overwritten while a kernel reads it.
    ~Buffer()
    {
        if (buffer_.handle)
            end();
    }

    const gpustream_buffer *operator->() const noexcept { return &buffer_; }
    // The samples and the valid flags as host or CUDA pointers, which are valid until the release. With OpenCL, cast
    // buffer->samples and buffer->valid to cl_mem instead.
    const int16_t *samples() const noexcept { return reinterpret_cast<const int16_t *>(static_cast<uintptr_t>(buffer_.samples)); }
    const uint32_t *valid() const noexcept { return reinterpret_cast<const uint32_t *>(static_cast<uintptr_t>(buffer_.valid)); }

    // Releases the buffer, and returns false if it is torn (gpustream_release or gpustream_release_on). In direct
    // delivery it blocks until there is a verdict.
    [[nodiscard]] bool release()
    {
        int32_t status = check(end(), stream_);
        buffer_.handle = 0;
        return status == GPUSTREAM_OK;
    }
    // Each read resizes `to`, copies into it, and returns false if the buffer is torn (gpustream_read_samples and so
    // on). It blocks until the copy has finished.
    [[nodiscard]] bool read_samples(std::vector<int16_t> &to) const { return read(to, count("buffer_samples"), gpustream_read_samples); }
    [[nodiscard]] bool read_valid(std::vector<uint32_t> &to) const { return read(to, count("nof_lines_buf"), gpustream_read_valid); }
    [[nodiscard]] bool read_result(std::vector<float> &to) const { return read(to, count("result_floats"), gpustream_read_result); }
    [[nodiscard]] bool read_result_bytes(std::vector<uint8_t> &to) const { return read(to, buffer_.result_bytes, gpustream_read_result_bytes); }
    // Copies the samples to an array of `capacity` samples, such as pinned memory, and returns false if the buffer is
    // torn (gpustream_read_samples). It blocks until the copy has finished.
    [[nodiscard]] bool read_samples(int16_t *to, uint64_t capacity) const
    {
        return check(gpustream_read_samples(buffer_.handle, to, capacity), stream_) == GPUSTREAM_OK;
    }
    // These read the result of the stage `name`, or "samples": as floats, with two for a complex number, or in its own
    // type (gpustream_read_stage, gpustream_read_stage_bytes). They resize `to`, block and return as the reads above do.
    [[nodiscard]] bool read_stage(const std::string &name, std::vector<float> &to) const
    {
        to.resize(static_cast<size_t>(count(detail::stage_key(name, "floats").c_str())));
        return check(gpustream_read_stage(buffer_.handle, name.c_str(), to.data(), to.size()), stream_) == GPUSTREAM_OK;
    }
    [[nodiscard]] bool read_stage_bytes(const std::string &name, std::vector<uint8_t> &to) const
    {
        to.resize(static_cast<size_t>(count(detail::stage_key(name, "bytes").c_str())));
        return read_stage_bytes(name, 0, to.data(), to.size());
    }
    // Copies `bytes` bytes of the result of the stage `name`, from the byte `offset` on, and returns false if the buffer
    // is torn (gpustream_read_stage_bytes). It blocks until the copy has finished.
    [[nodiscard]] bool read_stage_bytes(const std::string &name, uint64_t offset, void *to, uint64_t bytes) const
    {
        return check(gpustream_read_stage_bytes(buffer_.handle, name.c_str(), offset, to, bytes), stream_) == GPUSTREAM_OK;
    }

    // Reads a field of the buffer by its name, or a key such as "calibration" or "pulses_dropped" (gpustream_buffer_get).
    uint64_t get(const char *key) const
    {
        uint64_t value = 0;
        check(gpustream_buffer_get(buffer_.handle, key, &value), stream_);
        return value;
    }

    // A view of one line, which is valid until the release (gpustream_view_line).
    gpustream_view line(uint64_t line) const
    {
        gpustream_view view{};
        check(gpustream_view_line(buffer_.handle, line, &view), stream_);
        return view;
    }
    // A view of `count` records, which is valid until the release (gpustream_view_records).
    gpustream_view records(uint64_t first, uint64_t count) const
    {
        gpustream_view view{};
        check(gpustream_view_records(buffer_.handle, first, count, &view), stream_);
        return view;
    }
    // A view of the result of the stage `name`, or of "samples", which is valid until the release (gpustream_view_stage).
    gpustream_view stage(const std::string &name) const
    {
        gpustream_view view{};
        check(gpustream_view_stage(buffer_.handle, name.c_str(), &view), stream_);
        return view;
    }

    // The event of the buffer's last write (gpustream_get_writing_event). You must release a cl_event, and free a host
    // event. A CUevent belongs to the buffer.
    uint64_t writing_event() const
    {
        uint64_t event = 0;
        check(gpustream_get_writing_event(buffer_.handle, &event), stream_);
        return event;
    }
    // Declares that you write to the buffer until `event` completes (gpustream_set_writing_event).
    void set_writing_event(Native event) { check(gpustream_set_writing_event(buffer_.handle, event.value), stream_); }
    // Declares that you read the buffer until `event` completes (gpustream_add_reading_event).
    void add_reading_event(Native event) { check(gpustream_add_reading_event(buffer_.handle, event.value), stream_); }
    // Blocks for up to `timeout_ms` until the buffer can be read or written, and says whether it can (gpustream_sync).
    [[nodiscard]] bool sync(bool readonly, uint32_t timeout_ms = GPUSTREAM_FOREVER) const
    {
        return check(gpustream_sync(buffer_.handle, readonly, timeout_ms), stream_) == GPUSTREAM_OK;
    }

private:
    int32_t end() noexcept { return queue_ ? gpustream_release_on(buffer_.handle, *queue_) : gpustream_release(buffer_.handle); }
    uint64_t count(const char *key) const
    {
        int64_t value = 0;
        check(gpustream_get_int(stream_, key, &value), stream_);
        return static_cast<uint64_t>(value);
    }
    template <class T, class Function> bool read(std::vector<T> &to, uint64_t count, Function function) const
    {
        to.resize(static_cast<size_t>(count ? count : 1));
        return check(function(buffer_.handle, to.data(), count), stream_) == GPUSTREAM_OK;
    }
    uint64_t stream_;
    gpustream_buffer buffer_;
    std::optional<uint64_t> queue_;
};

// A range over a reader's buffers, which ends when the run ends or is cancelled. Each step of a loop releases the
// previous buffer, unless you have moved it away, and then blocks with no timeout until the next buffer arrives.
// The range does not own the reader.
class Buffers {
public:
    struct End {};
    class Iterator {
    public:
        explicit Iterator(const Buffers &buffers) : stream_(buffers.stream_), reader_(buffers.reader_), queue_(buffers.queue_) { ++*this; }
        Buffer &operator*() { return *buffer_; }
        bool operator!=(End) const noexcept { return buffer_.has_value(); }
        Iterator &operator++()
        {
            buffer_.reset();
            buffer_ = Buffers(stream_, reader_, queue_).acquire(GPUSTREAM_FOREVER);
            return *this;
        }

    private:
        uint64_t stream_, reader_;
        std::optional<uint64_t> queue_;
        std::optional<Buffer> buffer_;
    };

    Buffers(uint64_t stream, uint64_t reader, std::optional<uint64_t> queue) noexcept : stream_(stream), reader_(reader), queue_(queue) {}
    Iterator begin() const { return Iterator(*this); }
    End end() const noexcept { return {}; }

    // Blocks for up to `timeout_ms`, and returns the next buffer (gpustream_acquire or gpustream_acquire_on). If there is
    // none, `status` receives GPUSTREAM_TIMEOUT, GPUSTREAM_END or GPUSTREAM_CANCELLED.
    std::optional<Buffer> acquire(uint32_t timeout_ms, int32_t *status = nullptr) const
    {
        gpustream_buffer buffer{};
        int32_t got = queue_ ? gpustream_acquire_on(reader_, timeout_ms, *queue_, &buffer) : gpustream_acquire(reader_, timeout_ms, &buffer);
        if (status)
            *status = got;
        if (check(got, stream_) != GPUSTREAM_OK)
            return std::nullopt;
        return Buffer(stream_, buffer, queue_);
    }

private:
    uint64_t stream_, reader_;
    std::optional<uint64_t> queue_;
};

// Owns a reader, which has its own quota of ring entries and its own counters: for (auto &buffer : reader).
class Reader : public Buffers {
public:
    uint64_t handle() const noexcept { return handle_.get(); }
    // The reader's buffers, each acquired and released on your queue: for (auto &buffer : reader.on(queue)).
    Buffers on(Native queue) const noexcept { return Buffers(stream_, handle(), queue.value); }

    // Each of these reads a counter or a setting (gpustream_get_int, _get_double, _get_string).
    int64_t get_int(const char *key) const
    {
        int64_t value = 0;
        check(gpustream_get_int(handle(), key, &value), stream_);
        return value;
    }
    double get_double(const char *key) const
    {
        double value = 0;
        check(gpustream_get_double(handle(), key, &value), stream_);
        return value;
    }
    std::string get_string(const char *key) const
    {
        std::vector<char> text(1 << 16);
        check(gpustream_get_string(handle(), key, text.data(), text.size()), stream_);
        return text.data();
    }

    // The names of the results that each buffer has (the key `results`).
    std::vector<std::string> results() const { return detail::split_at_commas(get_string("results")); }
    // Describes the result of the stage `name`, or "samples". It is known before the start (the keys stage.NAME.FACT).
    ResultShape shape(const std::string &name) const
    {
        auto key = [&](const std::string &fact) { return detail::stage_key(name, fact); };
        ResultShape found;
        found.type = static_cast<uint32_t>(get_int(key("type").c_str()));
        found.unit = get_string(key("unit").c_str());
        found.bytes = static_cast<uint64_t>(get_int(key("bytes").c_str()));
        found.floats = static_cast<uint64_t>(get_int(key("floats").c_str()));
        found.block = static_cast<uint64_t>(get_int(key("block").c_str()));
        for (const std::string &axis_name : detail::split_at_commas(get_string(key("axes").c_str()))) {
            ResultAxis axis;
            axis.name = axis_name;
            axis.length = static_cast<uint64_t>(get_int(key(axis_name + ".length").c_str()));
            axis.start = get_double(key(axis_name + ".start").c_str());
            axis.step = get_double(key(axis_name + ".step").c_str());
            axis.unit = get_string(key(axis_name + ".unit").c_str());
            found.axes.push_back(axis);
        }
        return found;
    }

protected:
    friend class Stream;
    Reader(uint64_t stream, uint64_t reader)
        : Buffers(stream, reader, std::nullopt), stream_(stream), handle_(reader, reader == stream ? gpustream_close : gpustream_reader_close)
    {
    }
    uint64_t stream_;
    detail::Handle handle_;
};

// Owns a stream, and acts as the stream's own reader. The destructor closes the stream, and blocks as close() does.
class Stream : public Reader {
public:
    // Opens a stream, and blocks while its device and its source are set up (gpustream_open). You still own the config.
    explicit Stream(const Config &config) : Stream(open(config)) {}

    // Starts a run, and blocks until the card is armed (gpustream_start).
    void start() { check(gpustream_start(handle()), handle()); }
    // Ends the run, and blocks until the card has stopped (gpustream_stop).
    void stop() { check(gpustream_stop(handle()), handle()); }
    // Ends the loops and waits of all of the stream's readers (gpustream_cancel).
    void cancel() { check(gpustream_cancel(handle()), handle()); }
    // Fires the card's software trigger so many times (gpustream_card_trigger).
    void trigger(uint32_t count = 1) { check(gpustream_card_trigger(handle(), count), handle()); }
    // Closes the stream, and blocks until it is freed (gpustream_close). Unlike the destructor, it throws if anything
    // had to be leaked or a recording failed.
    void close() { check(gpustream_close(handle_.take())); }
    // Adds a reader with a GPUSTREAM_READER_ mode and a quota of `share` ring entries (gpustream_reader_open).
    Reader add_reader(uint32_t mode, uint32_t share)
    {
        uint64_t reader = 0;
        check(gpustream_reader_open(handle(), mode, share, &reader), handle());
        return Reader(handle(), reader);
    }
    // Changes keys of `process` or of any stage, and returns the new calibration's number (gpustream_calibrate). It
    // blocks while it reads calibration files and compiles kernels.
    uint64_t calibrate(const Config &changes)
    {
        uint64_t number = 0;
        check(gpustream_calibrate(handle(), changes.handle(), &number), handle());
        return number;
    }
    // Allocates `count` elements of pinned memory for fast reads and pushes (gpustream_pinned_alloc). The stream owns
    // them until free_pinned() or the close. It blocks while the driver pins them.
    template <class T> T *alloc_pinned(uint64_t count)
    {
        uint64_t address = 0;
        uint64_t bytes = count <= UINT64_MAX / sizeof(T) ? count * sizeof(T) : UINT64_MAX;
        check(gpustream_pinned_alloc(handle(), bytes, &address), handle());
        return reinterpret_cast<T *>(static_cast<uintptr_t>(address));
    }
    // Pins the elements of your vector for fast reads and pushes (gpustream_pinned_register). Do not resize or destroy
    // it before free_pinned() or the close. It blocks while the driver pins them.
    template <class T> void register_pinned(std::vector<T> &elements)
    {
        uint64_t address = reinterpret_cast<uintptr_t>(elements.data());
        check(gpustream_pinned_register(handle(), address, elements.size() * sizeof(T)), handle());
    }
    // Frees what alloc_pinned() gave, or unpins a vector's data() (gpustream_pinned_free). It blocks until the device
    // has finished its work so far.
    void free_pinned(const void *elements)
    {
        check(gpustream_pinned_free(handle(), reinterpret_cast<uintptr_t>(elements)), handle());
    }
    // Starts a recording, and blocks while its files are created (gpustream_recording_start).
    void start_recording(const std::string &path, uint64_t buffers = 0, uint64_t volume_lines = 0)
    {
        check(gpustream_recording_start(handle(), path.c_str(), buffers, volume_lines), handle());
    }
    // Ends the recording, and blocks until it is complete on the disk (gpustream_recording_stop).
    void stop_recording() { check(gpustream_recording_stop(handle()), handle()); }

private:
    explicit Stream(uint64_t stream) : Reader(stream, stream) {}
    static uint64_t open(const Config &config)
    {
        uint64_t stream = 0;
        check(gpustream_open(config.handle(), &stream), config.handle());
        return stream;
    }
};

} // namespace gpustream

#endif
