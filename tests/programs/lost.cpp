/* Lost cycles, lost mappings, and roots in shared pages that the kernel has taken back. */
#include "hidden.h"

#include <fcntl.h>
#include <memory>
#include <string>
#include <sys/mman.h>
#include <vector>

namespace {

constexpr size_t MIB = 1 << 20;
void *volatile kept;

struct Session;
struct User {
    std::shared_ptr<Session> session;
};
struct Session {
    std::shared_ptr<User> user;
    std::vector<char> buffer;
};

} // namespace

FRAME void login() {
    auto user = std::make_shared<User>();
    auto session = std::make_shared<Session>();
    session->buffer.resize(1024);
    session->user = user;
    user->session = session;
}

FRAME void sessions() {
    for (int i = 0; i < 20; i++)
        login();
    login();
}

FRAME void short_string() {
    keep(new std::string("in itself"));
}

FRAME void **map(size_t size, int protection = PROT_READ | PROT_WRITE) {
    void *pages = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return static_cast<void **>(pages);
}

FRAME void decode() {
    void **pages = map(2 * MIB);
    pages[0] = pages;
}

FRAME void mappings() {
    for (int i = 0; i < 3; i++)
        decode();
    void **holder = blank(32);
    kept = holder;
    holder[0] = map(MIB) + 1000;
    holder[1] = map(4 * MIB); /* too large for a gap, so it parts the lost ones from the reservation */
    static_cast<void **>(holder[1])[0] = map(MIB);
    char *reserved = reinterpret_cast<char *>(map(8 * MIB, PROT_NONE));
    CHECK(mprotect(reserved + MIB, MIB, PROT_READ | PROT_WRITE) == 0);
    for (char *part = reserved + 4 * MIB; part < reserved + 7 * MIB; part += MIB)
        CHECK(mmap(part, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
    holder[2] = reserved;
}

FRAME void small_mapping() {
    keep(map(65536));
}

FRAME void reclaimed() {
    int fd = strcmp(arguments[2], "file") ? memfd_create("table", 0) : open("table", O_CREAT | O_RDWR, 0600);
    CHECK(ftruncate(fd, 4 * MIB) == 0);
    auto table = static_cast<void **>(mmap(nullptr, 4 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
    table[3 * MIB / sizeof(void *)] = blank(1000);
    CHECK(msync(table, 4 * MIB, MS_SYNC) == 0 && madvise(table, 4 * MIB, MADV_DONTNEED) == 0);
    CHECK(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
    keep(blank(64));
}

MAIN(CASE(sessions), CASE(short_string), CASE(mappings), CASE(small_mapping), CASE(reclaimed))
