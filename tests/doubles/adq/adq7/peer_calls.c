/* The ADQ7's two peer-to-peer calls. libadq_old.so is built without this file. */
#include "adq.h"

enum { DATA, MARKER, VALID, PER_SLOT, ENTRIES = 2 * PER_SLOT };

#define MARKER_ROOM 32

static const char *const entry_names[ENTRIES] = {
    "data 0", "marker 0", "valid 0", "data 1", "marker 1", "valid 1",
};

#define CHECK(condition, ...)                                                                      \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            violation("ADQ_SetupDMAP2p2D", __VA_ARGS__);                                           \
            return false;                                                                          \
        }                                                                                          \
    } while (0)

static bool check_sizes(const unsigned long long *sizes, const struct geometry *geometry)
{
    for (int entry = 0; entry < PER_SLOT; entry++)
        CHECK(sizes[entry] == sizes[PER_SLOT + entry],
              "%s and %s differ in size (the order is data, marker, valid, twice)",
              entry_names[entry], entry_names[PER_SLOT + entry]);
    CHECK(sizes[MARKER] == 4, "a marker's size is 4, not %llu", sizes[MARKER]);

    long double needed = 2.0L * geometry->record_len * geometry->channels * geometry->records * geometry->lines;
    CHECK(sizes[DATA] >= needed, "data buffers of %llu bytes, but the geometry needs %.0Lf",
          sizes[DATA], needed);
    CHECK(sizes[VALID] == 0 || sizes[VALID] >= 28 + 4 * geometry->lines,
          "valid buffers of %llu bytes, but %zu lines need %zu", sizes[VALID], geometry->lines,
          28 + 4 * geometry->lines);
    return true;
}

static bool check_addresses(const unsigned long long *addresses, const unsigned long long *sizes,
                            enum destination destination)
{
    uint64_t room[ENTRIES];
    for (int entry = 0; entry < ENTRIES; entry++) {
        const char *name = entry_names[entry];
        uint64_t address = addresses[entry];
        bool is_marker = entry % PER_SLOT == MARKER;
        room[entry] = is_marker ? MARKER_ROOM : sizes[entry];
        if (room[entry] == 0)
            continue;
        CHECK(address != 0, "the address of %s is 0", name);
        CHECK(address % 4 == 0, "%s at %#lx is not aligned to 4 bytes", name, address);

        if (is_marker && destination == AMD && !(knobs.markers_anywhere && bus_reaches(AMD, address, 1))) {
            CHECK(address == amd_marker_of(addresses[entry - MARKER]),
                  "%s is not the marker address of %s", name, entry_names[entry - MARKER]);
        } else if (!bus_reaches(destination, address, room[entry])) {
            CHECK(!bus_reaches(destination == AMD ? NVIDIA : AMD, address, 1),
                  "destination_type is %d, but %s is the other vendor's memory", destination, name);
            CHECK(false, "%s (%lu bytes at %#lx) is not inside %s memory", name, room[entry], address,
                  destination == AMD ? "resident" : "pinned");
        }
        for (int other = 0; other < entry; other++)
            CHECK(room[other] == 0 || address >= addresses[other] + room[other] ||
                      addresses[other] >= address + room[entry],
                  "%s overlaps %s (a marker takes %d bytes)", name, entry_names[other], MARKER_ROOM);
    }
    return true;
}

EXPORT unsigned ADQ_SetupDMAP2p2D(void *unit, int adq_num, unsigned long long *addresses,
                                  unsigned long long *sizes, unsigned record_len,
                                  unsigned nof_rec_line, unsigned nof_lines_buf,
                                  unsigned stream_channels, unsigned destination_type, void *options)
{
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(!card->streaming, 0, "set-up while streaming");
    card->plan_is_fresh = false;
    REQUIRE(addresses && sizes, 0, "a list is NULL");
    REQUIRE(!options, 0, "options must be NULL");
    REQUIRE(destination_type <= AMD, 0, "unknown destination_type %u", destination_type);
    REQUIRE(stream_channels == 1 || stream_channels == 2, 0, "%u channels", stream_channels);
    REQUIRE(record_len && nof_rec_line && nof_lines_buf, 0, "an empty geometry");

    struct geometry geometry = {record_len, stream_channels, nof_rec_line, nof_lines_buf};
    if (!check_sizes(sizes, &geometry) || !check_addresses(addresses, sizes, destination_type))
        return 0;

    /* A caller cannot know these beforehand, so they are refusals and no misuse. */
    long long multiple = knobs.record_multiple;
    long long longest_line = knobs.max_line_samples;
    REFUSE_IF(knobs.no_p2p_firmware || knobs.product != PRODUCT_ADQ7, 0, "the firmware has no peer-to-peer support");
    REFUSE_IF(multiple > 0 && record_len % multiple != 0, 0, "the record length is not a multiple of %lld", multiple);
    REFUSE_IF(longest_line > 0 && line_samples(&geometry) > (size_t)longest_line, 0, "too many samples per line");

    card->plan = (struct plan){
        .geometry = geometry,
        .destination = destination_type,
        .flags = sizes[VALID] != 0,
        .first_marker = knobs.first_marker,
    };
    for (int slot = 0; slot < 2; slot++) {
        const unsigned long long *entries = addresses + slot * PER_SLOT;
        card->plan.slots[slot] = (struct slot){entries[DATA], entries[MARKER], entries[VALID]};
    }
    card->planned = card->plan_is_fresh = true;
    card->host.is_selected = false;
    card_clear_overflow(card);
    if (knobs.setup_sets_stream_config) {
        struct stream_config config = {.raw = true, .headerless = true, .mask = (1u << stream_channels) - 1};
        card_set_stream_config(card, config);
    }
    return 1;
}

static const struct notice *next_notice(const struct card *card)
{
    if (card->notices_taken == card->notices_made)
        return NULL;
    return &card->notices[card->notices_taken % MAX_NOTICES];
}

/* Takes every notice that is due, and gives the latest. */
static bool take_notices(struct card *card, unsigned *marker)
{
    bool any = false;
    long long now = now_ns();
    for (const struct notice *notice; (notice = next_notice(card)) && notice->due <= now;) {
        *marker = notice->marker;
        card->notices_taken++;
        any = true;
    }
    return any;
}

EXPORT unsigned ADQ_WaitforGPUMarker(void *unit, int adq_num, unsigned *marker_list,
                                     unsigned list_size, unsigned marker, unsigned timeout_ms)
{
    (void)list_size;
    (void)marker;
    ENTER_ADQ7(unit, adq_num, 0);
    REQUIRE(marker_list, 0, "marker_list is NULL");
    REQUIRE(card->planned, 0, "no SetupDMAP2p2D before the wait");

    if (card->stale_notice_waits) {
        card->stale_notice_waits = false;
        *marker_list = card->stale_marker;
        return 1;
    }
    for (long long deadline = now_ns() + (timeout_ms || !knobs.zero_waits ? timeout_ms * MS : 3600 * SECOND); !knobs.vanish;) {
        if (take_notices(card, marker_list))
            return 1;
        if (now_ns() >= deadline)
            return knobs.timeout_status;
        const struct notice *notice = next_notice(card);
        await_change(notice && notice->due < deadline ? notice->due : deadline);
    }
    return 0;
}
