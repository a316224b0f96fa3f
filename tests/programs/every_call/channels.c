/* Sockets and their names, polls, and message queues. */
#include "rows.h"

#include <mqueue.h>
#include <netdb.h>
#include <nss.h>
#include <sys/msg.h>
#include <sys/sem.h>

#define NAME(address) ((struct sockaddr *)(address))

static int bound(int type, const struct sockaddr_un *name) {
    int fd = socket(AF_UNIX, type, 0);
    CHECK(bind(fd, NAME(name), sizeof(*name)) == 0);
    return fd;
}

static socklen_t *room(void) {
    memset(&out.address, 0, sizeof(out.address));
    out.length = sizeof(out.address);
    return &out.length;
}

FRAME void sockets(void) {
    static struct sockaddr_un near_name = {AF_UNIX, "near"}, far_name = {AF_UNIX, "far"}, door = {AF_UNIX, "door"};
    int near = bound(SOCK_DGRAM, &near_name), far = bound(SOCK_DGRAM, &far_name), listener = bound(SOCK_STREAM, &door);
    struct mmsghdr sent = {.msg_hdr = {.msg_iov = (struct iovec *)parts, .msg_iovlen = 2}}, both[] = {sent, sent};
    struct mmsghdr got = {.msg_hdr = {.msg_iov = (struct iovec *)into, .msg_iovlen = 2}}, all[] = {got, got, got};
    IS(6, sendto(far, "uvwxyz", 6, 0, NAME(&near_name), sizeof(near_name)));
    IS(0, connect(far, NAME(&near_name), sizeof(near_name)));
    IS(1, recv(near, out.bytes, 1, MSG_PEEK));
    IS(2, __recv_chk(near, out.bytes, 2, sizeof(out.bytes), MSG_PEEK));
    IS(3, recvfrom(near, out.bytes, 3, MSG_PEEK, NAME(&out.address), room()));
    IS(4, __recvfrom_chk(near, out.bytes, 4, sizeof(out.bytes), MSG_PEEK, NAME(&out.address), room()));
    IS(0, strcmp(out.address.sun_path, "far"));
    IS(6, recvmsg(near, &got.msg_hdr, MSG_TRUNC));
    IS(2, send(far, "st", 2, 0));
    IS(2, recv(near, out.bytes, 9, MSG_DONTWAIT));
    IS(5, sendmsg(far, &sent.msg_hdr, 0));
    IS(2, sendmmsg(far, both, 2, 0));
    IS(2, recvmmsg(near, all, 2, 0, NULL));
    IS(1, recvmmsg(near, all, 3, MSG_DONTWAIT, NULL));
    FAILS(EINVAL, recvmmsg(near, all, 1, MSG_DONTWAIT, &(struct timespec){0, -1}));
    FAILS(EOPNOTSUPP, send(far, "s", 1, MSG_OOB));
    FAILS(EOPNOTSUPP, sendto(far, "s", 1, MSG_OOB, NULL, 0));
    FAILS(EOPNOTSUPP, sendmsg(far, &sent.msg_hdr, MSG_OOB));
    FAILS(EOPNOTSUPP, sendmmsg(far, both, 2, MSG_OOB));
    CHECK(listen(listener, 2) == 0);
    for (int i = 0; i < 2; i++)
        IS(0, connect(socket(AF_UNIX, SOCK_STREAM, 0), NAME(&door), sizeof(door)));
    IS(0, fcntl(accept(listener, NAME(&out.address), room()), F_GETFD));
    IS(FD_CLOEXEC, fcntl(accept4(listener, NAME(&out.address), room(), SOCK_CLOEXEC), F_GETFD));
    IS(0, socketpair(AF_UNIX, SOCK_DGRAM, 0, out.pair));
    FAILS(EPROTONOSUPPORT, socketpair(AF_UNIX, SOCK_DGRAM, 9, out.pair));
    IS(0, eventfd_read(eventfd(7, 0), &out.count));
}

FRAME void names(void) {
    struct sockaddr_in address = {AF_INET, htons(80), {htonl(INADDR_LOOPBACK)}, {0}};
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_DGRAM}, *found;
    CHECK(__nss_configure_lookup("hosts", "files") == 0 && __nss_configure_lookup("services", "files") == 0);
    IS(0, getnameinfo(NAME(&address), sizeof(address), out.bytes, 10, out.more, 3, NI_NUMERICHOST | NI_NUMERICSERV));
    IS(1, !strcmp(out.bytes, "127.0.0.1") && !strcmp(out.more, "80"));
    IS(0, getaddrinfo("127.0.0.1", "80", &hints, &found));
    IS(1, found->ai_socktype == SOCK_DGRAM && !memcmp(found->ai_addr, &address, sizeof(address)));
    IS(0, memcmp(gethostbyname("127.0.0.1")->h_addr, &address.sin_addr, sizeof(address.sin_addr)));
    IS(1, confstr(_CS_GNU_LIBC_VERSION, out.bytes, 6) > 6 && !strcmp(out.bytes, "glibc"));
}

static struct pollfd *watching(void) {
    out.watched[0] = (struct pollfd){out.pair[0], POLLIN, 0}, out.watched[1] = (struct pollfd){out.pair[1], POLLOUT, 0};
    return out.watched;
}

/* Of the three sets, the call leaves only the one for writing. */
static int selecting(void) {
    for (int i = 0; i < 3; i++)
        FD_SET(out.pair[i == 1], &out.sets[i]);
    return out.pair[1] + 1;
}

FRAME void polls(void) {
    int poller = epoll_create1(0), idle = epoll_create1(0);
    const struct timespec minute = {60, 0};
    CHECK(pipe(out.pair) == 0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, out.pair[1], &(struct epoll_event){EPOLLOUT, {.u64 = 7}}) == 0);
    IS(1, poll(watching(), 2, -1));
    IS(1, __poll_chk(watching(), 2, -1, sizeof(out.watched)));
    IS(1, ppoll(watching(), 2, NULL, NULL));
    IS(1, __ppoll_chk(watching(), 2, NULL, NULL, sizeof(out.watched)));
    IS(1, select(selecting(), out.sets, out.sets + 1, out.sets + 2, NULL));
    IS(1, pselect(selecting(), out.sets, out.sets + 1, out.sets + 2, NULL, NULL));
    IS(1, epoll_wait(poller, out.events, 2, -1));
    IS(1, epoll_pwait(poller, out.events + 1, 1, -1, NULL));
    IS(1, epoll_pwait2(poller, out.events, 2, NULL, NULL));
    IS(0, ppoll(watching(), 1, &instant, NULL));
    IS(0, __ppoll_chk(watching(), 1, &instant, NULL, sizeof(out.watched)));
    IS(0, (out.short_time.tv_usec = 1, select(0, NULL, NULL, NULL, &out.short_time)));
    IS(0, pselect(0, NULL, NULL, NULL, &instant, NULL));
    IS(0, epoll_pwait2(idle, out.events, 2, &instant, NULL));
#define WAITS_A_WHILE(call)                                                                                            \
    IS(1, (began = clock_ns(CLOCK_MONOTONIC), (call) == 0 && clock_ns(CLOCK_MONOTONIC) - began >= 2000000))
    int64_t began;
    WAITS_A_WHILE(poll(watching(), 1, 2));
    WAITS_A_WHILE(__poll_chk(watching(), 1, 2, sizeof(out.watched)));
    WAITS_A_WHILE(epoll_wait(idle, out.events, 2, 2));
    WAITS_A_WHILE(usleep(2000));
    FAILS(EINTR, ppoll(watching(), 1, &minute, unblocking()));
    FAILS(EINTR, __ppoll_chk(watching(), 1, &minute, unblocking(), sizeof(out.watched)));
    FAILS(EINTR, pselect(0, NULL, NULL, NULL, &minute, unblocking()));
    FAILS(EINTR, epoll_pwait(idle, out.events, 2, 60000, unblocking()));
    FAILS(EINTR, epoll_pwait2(idle, out.events, 2, &minute, unblocking()));
}

FRAME void queues(void) {
    char name[40];
    (void)snprintf(name, sizeof(name), "/every-call-%d", getpid());
    mqd_t queue = mq_open(name, O_RDWR | O_CREAT, 0600, &(struct mq_attr){.mq_maxmsg = 2, .mq_msgsize = 8});
    CHECK(mq_unlink(name) == 0);
    IS(0, mq_send(queue, "ab", 2, 3));
    IS(0, mq_timedsend(queue, "cde", 3, 4, &past));
    FAILS(ETIMEDOUT, mq_timedsend(queue, "f", 1, 5, &past));
    IS(3, mq_receive(queue, out.bytes, 8, &out.priority));
    IS(2, mq_timedreceive(queue, out.bytes, 8, &out.priority, &past));
    FAILS(ETIMEDOUT, mq_timedreceive(queue, out.bytes, 8, &out.priority, &past));

    int id = msgget(IPC_PRIVATE, 0600);
    struct msqid_ds limits;
    for (out.message.type = 1; out.message.type < 3; out.message.type++)
        IS(0, (strcpy(out.message.text, "abcd"), msgsnd(id, &out.message, 4, 0)));
    CHECK(msgctl(id, IPC_STAT, &limits) == 0 && (limits.msg_qbytes = 8) && msgctl(id, IPC_SET, &limits) == 0);
    FAILS(EAGAIN, msgsnd(id, &out.message, 4, IPC_NOWAIT));
    IS(3, msgrcv(id, &out.message, 3, 2, MSG_NOERROR));
    CHECK(msgctl(id, IPC_RMID, NULL) == 0);

    id = semget(IPC_PRIVATE, 1, 0600);
    IS(5, (semop(id, (struct sembuf[]){{0, 2, 0}, {0, 3, 0}}, 2), semctl(id, 0, GETVAL)));
    FAILS(EAGAIN, semtimedop(id, (struct sembuf[]){{0, -2, 0}, {0, -4, 0}}, 2, &instant));
    CHECK(semctl(id, 0, IPC_RMID) == 0);
}

MAIN(CASE(sockets), CASE(names), CASE(polls), CASE(queues))
