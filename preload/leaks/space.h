/* The address space as the kernel sees it, so that the scan reads nothing that would fault, and no page that was never
 * written. For use while the other threads are stopped, under the slow-path lock. */
#pragma once

#include "preload/sys/areas.h"

enum { SPACE_WINDOW_PAGES = 512 };

/* A shared page keeps its contents when it leaves the page table, and RAM too. A fork starts with none mapped. */
enum shared_reading { SHARED_IF_MAPPED, SHARED_IF_IN_RAM, SHARED_IF_STORED };

struct space {
    struct area *areas; /* in order */
    size_t area_count;
    uintptr_t page_bytes;
    int pagemap_fd;         /* negative where there is none to trust: every page is then taken as written */
    struct range unskipped; /* where mincore was of no help */
    int memory_fd;          /* once there is a `copy` */
    char *copy;             /* of a page that the program has sealed */
    uint64_t unread_bytes;  /* of such pages, and of those past the limit on fetching */
    enum shared_reading shared_reading;
    uint64_t fetched_bytes; /* from files and from swap */
    enum { SWAP_NOT_ASKED, SWAP_UNUSED, SWAP_USED } shared_swap;
    uint32_t asked_device;
    bool is_device_in_memory;
    struct range in_ram_window;
    unsigned char in_ram[8 * SPACE_WINDOW_PAGES];
    struct range window;
    uint64_t window_pages[SPACE_WINDOW_PAGES];
};

/* Returns 0 or a negated error number. */
int space_init(struct space *space);
void space_deinit(const struct space *space);

/* The lowest area that ends after this address, or NULL. */
const struct area *space_area_from(const struct space *space, uintptr_t address);

/* The readable area that holds this address, or an empty range. */
struct range space_area_at(const struct space *space, uintptr_t address);

/* Whether it maps a file that is not kept in memory, as those of a tmpfs are. */
bool space_is_on_disk(struct space *space, const struct area *area);

/* Whether the page at this address is sure to hold nothing that the process wrote. */
bool space_is_blank(struct space *space, uintptr_t address);

/* Takes from the front of `*rest` its next piece that is not blank, and returns where to read it until the next call.
 * Empty when there is no more. */
struct range space_next_piece(struct space *space, struct range *rest);
