/* A parent that loads data and forks, and children that share it or write to it. */
#include "cases.h"
#include "common/sys.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { MIB = 1 << 20, PAGE = 4096, MODEL_BYTES = 16 * MIB, TABLE_BYTES = 8 * MIB, ROWS = 40000, ROW_BYTES = 200 };

static char *model, *table, *constants, *rows[ROWS];

FRAME void load_model(void) {
    model = memset(malloc(MODEL_BYTES), 1, MODEL_BYTES);
}

FRAME void load_constants(void) {
    constants = memset(malloc(MODEL_BYTES), 1, MODEL_BYTES);
}

/* Its second half is never touched by the parent, so a child that writes there copies nothing. */
FRAME void map_table(void) {
    table = mmap(NULL, 2L * TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(table, 1, TABLE_BYTES);
}

FRAME void load_rows(void) {
    for (int i = 0; i < ROWS; i++)
        rows[i] = memset(malloc(ROW_BYTES), 1, ROW_BYTES);
}

static void load(void) {
    CHECK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    load_model();
    load_constants();
    map_table();
    load_rows();
}

static void write_to_it(void) {
    memset(keep(model), 2, MODEL_BYTES);
    memset(keep(table), 2, 2L * TABLE_BYTES);
    for (int i = 0; i < ROWS; i++)
        ++*(volatile char *)rows[i];
}

static void print_private_dirty(void) {
    char text[4096] = "";
    int fd = open("/proc/self/smaps_rollup", O_RDONLY);
    CHECK(read(fd, text, sizeof(text) - 1) > 0 && close(fd) == 0);
    printf("%ld\n", strtol(strstr(text, "Private_Dirty:") + strlen("Private_Dirty:"), NULL, 10) * 1024);
}

/* Three children that are alive together and never call malloc. Each ends in another way. */
static void run_children(void (*work)(void)) {
    int ready[2], release[2];
    char byte = 0;
    CHECK(pipe(ready) == 0 && pipe(release) == 0);
    for (int i = 0; i < 3; i++) {
        if (fork() == 0) {
            work();
            CHECK(close(release[1]) == 0 && write(ready[1], &byte, 1) == 1 && read(release[0], &byte, 1) == 0);
            if (i == 0)
                exit(0);
            if (i == 1)
                raise(SIGTERM);
            _exit(0);
        }
        CHECK(read(ready[0], &byte, 1) == 1);
    }
    close(release[1]);
    while (wait(NULL) > 0)
        continue;
}

static void write_and_tell(void) {
    write_to_it();
    print_private_dirty();
}

FRAME void writers(void) {
    load();
    run_children(write_and_tell);
}

/* It allocates enough for the census to read which pages are shared. */
FRAME void work_apart(void) {
    memset(keep(malloc(4L * MIB)), 1, 4L * MIB);
}

FRAME void readers(void) {
    load();
    run_children(work_apart);
}

static void in_child(void (*work)(void)) {
    if (fork() == 0) {
        work();
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
}

FRAME void in_turn(void) {
    load();
    for (int i = 0; i < 3; i++)
        in_child(write_to_it);
}

static void supervise(void) {
    in_child(write_to_it);
}

FRAME void grandchild(void) {
    load();
    in_child(supervise);
}

/* The child is left with the only copy, which is not copying. */
FRAME void parent_frees(void) {
    int freed[2];
    char byte = 0;
    load();
    CHECK(pipe(freed) == 0);
    if (fork() == 0) {
        CHECK(read(freed[0], &byte, 1) == 1);
        work_apart();
        _exit(0);
    }
    for (int i = 0; i < 10; i++)
        usleep(10000);
    free(model);
    free(constants);
    CHECK(write(freed[1], &byte, 1) == 1 && wait(NULL) > 0);
}

/* The parent makes no wrapped call until the child has run its program, however late that is. */
FRAME void only_execs(void) {
    load();
    if (fork() == 0)
        execl("/bin/true", "true", NULL);
    CHECK(SYS(wait4, -1) > 0);
}

/* The page that it gives back is the first that the kernel would hand out. */
FRAME void keeps_hole(void) {
    load();
    void *hole = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(munmap(hole, PAGE) == 0);
    in_child(work_apart);
    CHECK(mmap(hole, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == hole);
}

MAIN(CASE(writers), CASE(readers), CASE(in_turn), CASE(grandchild), CASE(parent_frees), CASE(only_execs),
     CASE(keeps_hole))
