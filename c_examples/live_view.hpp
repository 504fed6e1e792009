// A slow live view on a thread of its own. It takes only the newest buffer, and has its own quota of ring entries,
// so it causes no loss for the worker beside it.
#ifndef LIVE_VIEW_HPP
#define LIVE_VIEW_HPP

#include <gpustream.hpp>

#include <chrono>
#include <cstdio>
#include <future>
#include <thread>

inline void show(const gpustream::Reader &view)
{
    std::vector<int16_t> samples;
    for (auto &buffer : view) {
        if (buffer.read_samples(samples))
            std::printf("view: buffer %d begins with %d; %d skipped\n", int(buffer->sequence), samples[0], int(buffer->lost_before));
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
}

// Starts the stream, and runs `worker` with a live view beside it.
template <class Worker> void run_with_view(gpustream::Stream &stream, Worker worker)
{
    gpustream::Reader view = stream.add_reader(GPUSTREAM_READER_NEWEST, 3);
    stream.start();
    std::future<void> viewer = std::async(std::launch::async, show, std::cref(view));
    try {
        worker();
    } catch (...) {
        stream.cancel(); // Otherwise the view would wait forever.
        throw;
    }
    viewer.get();
    std::printf("worker: %d buffers, %d lost\n", int(stream.get_int("buffers_delivered")), int(stream.get_int("buffers_lost")));
}

#endif
