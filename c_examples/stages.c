/* Three stages: leave out the scanner's flyback, compute the B-scans, and average each A-scan into an en-face image.
 *
 *   stages [key=value ...]
 */
#include "check.h"

static const char *const keys[][2] = {
    {"sim_signal", "fringes"},
    {"record_len", "512"},
    {"nof_rec_line", "528"},
    {"buffers", "5"},

    {"stage.fringes.kind", "select"},
    {"stage.fringes.channel", "0"},
    {"stage.fringes.record", "8:520"},
    {"stage.fringes.flip", "odd"}, /* the scanner sweeps both ways */

    {"stage.bscan.kind", "spectrum"},
    {"stage.bscan.input", "fringes"},
    {"stage.bscan.background", "line"},
    {"stage.bscan.keep", "1"}, /* deliver it, though another stage reads it */

    {"stage.enface.kind", "reduce"},
    {"stage.enface.input", "bscan"},
    {"stage.enface.op", "mean"},
    {"stage.enface.over", "bin"},
};

int main(int argc, char **argv)
{
    uint64_t config;
    check(gpustream_config_new(&config), 0);
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) check(gpustream_config_set(config, keys[i][0], keys[i][1]), config);
    uint64_t stream = open_with_arguments(config, argc, argv);

    char axes[200], shape[200];
    check(gpustream_get_string(stream, "stage.enface.axes", axes, sizeof axes), stream);
    check(gpustream_get_string(stream, "stage.enface.shape", shape, sizeof shape), stream);
    printf("enface has the axes %s, of lengths %s\n", axes, shape);
    size_t floats = (size_t)get(stream, "stage.enface.floats");
    float *enface = (float *)malloc(floats * sizeof *enface);
    if (!enface) return 1;

    check(gpustream_start(stream), stream);
    gpustream_buffer buffer;
    while (check(gpustream_acquire(stream, GPUSTREAM_FOREVER, &buffer), stream) == GPUSTREAM_OK) {
        gpustream_view bscan; /* bscan.samples is on the device, for your own kernels or for display */
        check(gpustream_view_stage(buffer.handle, "bscan", &bscan), stream);
        if (check(gpustream_read_stage(buffer.handle, "enface", enface, floats), stream) == GPUSTREAM_OK)
            printf("buffer %d: %d lost before it; %d bytes of B-scans; enface begins with %.1f dB\n", (int)buffer.sequence,
                   (int)buffer.lost_before, (int)bscan.bytes, enface[0]);
        check(gpustream_release(buffer.handle), stream);
    }
    free(enface);
    check(gpustream_close(stream), 0);
    return 0;
}
