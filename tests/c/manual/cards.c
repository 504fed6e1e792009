/* Around the fragment of docs/cards.md: the double's card, opened as an application opens its own. */
#include "expect.h"
#include <dlfcn.h>

int main(void)
{
    void *sdk = dlopen(SDK, RTLD_NOW);
    EXPECT(sdk);
    void *(*create_unit)(void) = dlsym(sdk, "CreateADQControlUnit");
    int (*find_devices)(void *) = dlsym(sdk, "ADQControlUnit_FindDevices");
    void *const own_unit = create_unit();
    EXPECT(find_devices(own_unit) == 1);
    /* No headers, and one channel. */
    int (*set_stream_config)(void *, int, unsigned, unsigned) = dlsym(sdk, "ADQ_SetStreamConfig");
    EXPECT(set_stream_config(own_unit, 1, 2, 1) == 1);
    EXPECT(set_stream_config(own_unit, 1, 5, 1) == 1);
    EXPECT(set_stream_config(own_unit, 1, 3, 1) == 1);

    void *control_unit = own_unit;
    int32_t adq_num = 1;
    uint64_t config = 0;
    uint64_t stream = 0;
    OK(gpustream_config_new(&config));
    OK(gpustream_config_set(config, "device", CARD_DEVICE));
    OK(gpustream_config_set(config, "nof_rec_line", "4"));

    /* THE FRAGMENT */

    char text[256];
    OK(gpustream_last_error(stream, text, sizeof text));
    EXPECT(!strcmp(text, ""));
    OK(gpustream_get_string(stream, "source", text, sizeof text));
    EXPECT(!strcmp(text, "adq7"));
    EXPECT(control_unit == own_unit && adq_num == 1);
    /* The fragment has given the card back. */
    EXPECT(gpustream_card_unlock(stream) == GPUSTREAM_ERROR_STATE);
    OK(gpustream_close(stream));
    return 0;
}
