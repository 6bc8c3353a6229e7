// Has the kernel work for 200 ms through io_uring, and waits up to 100 s for that in poll.
#include <assert.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
    struct io_uring_params layout = {0};
    int ring = syscall(SYS_io_uring_setup, 1, &layout), access = PROT_READ | PROT_WRITE;
    if (ring < 0) return puts("no io_uring") < 0;
    char *queue = mmap(NULL, layout.sq_off.array + 4, access, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry = mmap(NULL, sizeof *entry, access, MAP_SHARED, ring, IORING_OFF_SQES);
    struct __kernel_timespec time = {0, 200000000};
    *entry = (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (unsigned long)&time, .len = 1};
    *(unsigned *)(queue + layout.sq_off.tail) = 1;
    assert(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0) == 1);
    puts(poll(&(struct pollfd){ring, POLLIN, 0}, 1, 100000) ? "the ring came first" : "the clock jumped");
    return 0;
}
