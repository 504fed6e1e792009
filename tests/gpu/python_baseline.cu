// The C loop that python_loops.py compares Python with. It prints the bytes a second that the loop got.
//
//   python_baseline SECONDS KEY=VALUE ...
#include <gpustream.hpp>

#include <chrono>
#include <cstdio>
#include <string>

int main(int argc, char **argv)
{
    using Clock = std::chrono::steady_clock;
    gpustream::Config config;
    for (int index = 2; index < argc; index++) {
        const std::string assignment = argv[index];
        const size_t equals = assignment.find('=');
        config.set(assignment.substr(0, equals).c_str(), assignment.substr(equals + 1).c_str());
    }
    gpustream::Stream stream(config);
    stream.start();

    const Clock::time_point began = Clock::now();
    double elapsed = 0;
    double buffers = 0;
    for (auto &buffer : stream.on(0)) {
        buffers += buffer.samples() != nullptr;
        elapsed = std::chrono::duration<double>(Clock::now() - began).count();
        if (elapsed > std::stod(argv[1])) break;
    }
    std::printf("%.0f\n", buffers * stream.get_int("buffer_bytes") / elapsed);
}
