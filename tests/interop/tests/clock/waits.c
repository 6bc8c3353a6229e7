// Waits for 100 s in each way that Linux offers, and prints how long each took by each clock.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LONG (&(struct timespec){100, 0})

static int quiet[2];
static volatile sig_atomic_t signals;
static sem_t rung;

static void count(int signal) { signals += signal > 0; }
static void ring(union sigval value) { sem_post(value.sival_ptr); }

static struct timespec later(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    time.tv_sec += 100;
    return time;
}

static void read_clocks(double readings[5]) {
    struct timespec monotonic, direct;
    struct timeval day, direct_day;
    clock_gettime(CLOCK_MONOTONIC, &monotonic);
    syscall(SYS_clock_gettime, CLOCK_BOOTTIME, &direct);
    gettimeofday(&day, NULL);
    syscall(SYS_gettimeofday, &direct_day, NULL);
    readings[0] = monotonic.tv_sec + monotonic.tv_nsec / 1e9;
    readings[1] = direct.tv_sec + direct.tv_nsec / 1e9;
    readings[2] = day.tv_sec + day.tv_usec / 1e6;
    readings[3] = direct_day.tv_sec + direct_day.tv_usec / 1e6;
    readings[4] = time(NULL);
}

static void selects(long call, void *limit) {
    fd_set set;
    FD_ZERO(&set);
    FD_SET(quiet[0], &set);
    assert(syscall(call, quiet[0] + 1, &set, NULL, NULL, limit, NULL) == 0);
    assert(!FD_ISSET(quiet[0], &set));
}

static void reads_a_timer(int flags, struct itimerspec setting, int times) {
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    assert(timerfd_settime(timer, flags, &setting, NULL) == 0);
    for (uint64_t expiries; times--;) assert(read(timer, &expiries, 8) == 8 && expiries == 1);
    close(timer);
}

static void awaits_a_timer(void) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = ring};
    event.sigev_value.sival_ptr = &rung;
    assert(timer_create(CLOCK_REALTIME, &event, &timer) == 0);
    timer_settime(timer, TIMER_ABSTIME, &(struct itimerspec){{0, 0}, later(CLOCK_REALTIME)}, NULL);
    sem_wait(&rung);
    timer_delete(timer);
}

static void awaits_signals(int wanted) {
    for (signals = 0; signals < wanted;) pause();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void sleeps_through_an_alarm(void) {
    struct timespec left = *LONG;
    alarm(40);
    assert(nanosleep(&left, &left) == -1 && errno == EINTR && left.tv_sec <= 60);
    assert(nanosleep(&left, NULL) == 0);
}

// The kernel restarts the sleep by itself after a signal that has no handler.
static void sleeps_while_a_child_ends(void) {
    if (fork() == 0) _exit(sleep(30));
    assert(nanosleep(LONG, NULL) == 0);
    wait(NULL);
}

static void polls_while_a_child_ends(int epoll) {
    if (fork() == 0) _exit(sleep(30));
    assert(epoll_wait(epoll, &(struct epoll_event){0}, 1, 100000) == 0);
    wait(NULL);
}

#define MEASURE(name, ...) do { \
    double before[5], after[5]; \
    read_clocks(before); \
    __VA_ARGS__; \
    read_clocks(after); \
    printf("waited %s", name); \
    for (int clock = 0; clock < 5; clock++) printf(" %f", after[clock] - before[clock]); \
    puts(""); \
    fflush(stdout); \
} while (0)

int main(void) {
    int word = 0, epoll = epoll_create1(0);
    struct epoll_event event;
    struct timespec end;
    sigset_t unsent;
    socketpair(AF_UNIX, SOCK_STREAM, 0, quiet);
    struct pollfd polled = {quiet[0], POLLIN, 0};
    sem_init(&rung, 0, 0);
    sigemptyset(&unsent);
    sigaddset(&unsent, SIGUSR1);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count}, NULL);
    prctl(PR_SET_DUMPABLE, 0);

    MEASURE("nanosleep", assert(syscall(SYS_nanosleep, LONG, NULL) == 0));
    MEASURE("clock_nanosleep", end = later(CLOCK_REALTIME),
            assert(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &end, NULL) == 0));
    MEASURE("poll", assert(poll(&polled, 1, 100000) == 0));
    MEASURE("ppoll", assert(ppoll(&polled, 1, LONG, &unsent) == 0));
    MEASURE("select", selects(SYS_select, &(struct timeval){100, 0}));
    MEASURE("pselect", selects(SYS_pselect6, LONG));
    MEASURE("epoll_wait", assert(epoll_wait(epoll, &event, 1, 100000) == 0));
    MEASURE("epoll_pwait", assert(epoll_pwait(epoll, &event, 1, 100000, &unsent) == 0));
    MEASURE("epoll_pwait2", assert(syscall(441, epoll, &event, 1, LONG, NULL, 8) == 0));
    MEASURE("futex", assert(syscall(SYS_futex, &word, FUTEX_WAIT, 0, LONG) == -1 && errno == ETIMEDOUT));
    MEASURE("semaphore", end = later(CLOCK_REALTIME), assert(sem_timedwait(&rung, &end) && errno == ETIMEDOUT));
    MEASURE("monotonic_semaphore", end = later(CLOCK_MONOTONIC),
            assert(sem_clockwait(&rung, CLOCK_MONOTONIC, &end) && errno == ETIMEDOUT));
    MEASURE("sigtimedwait", assert(sigtimedwait(&unsent, NULL, LONG) == -1 && errno == EAGAIN));
    setsockopt(quiet[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){100, 0}, sizeof(struct timeval));
    MEASURE("socket_timeout", assert(read(quiet[0], &word, 1) == -1 && errno == EAGAIN));
    MEASURE("timerfd", reads_a_timer(0, (struct itimerspec){{25, 0}, {25, 0}}, 4));
    MEASURE("absolute_timerfd",
            reads_a_timer(TFD_TIMER_ABSTIME, (struct itimerspec){{0, 0}, later(CLOCK_MONOTONIC)}, 1));
    MEASURE("alarm", alarm(500), assert(alarm(100) == 500), awaits_signals(1));
    MEASURE("setitimer", setitimer(ITIMER_REAL, &(struct itimerval){{20, 0}, {20, 0}}, NULL), awaits_signals(5));
    MEASURE("posix_timer", awaits_a_timer());
    MEASURE("interrupted_sleep", sleeps_through_an_alarm());
    MEASURE("restarted_sleep", sleeps_while_a_child_ends());
    MEASURE("restarted_epoll", polls_while_a_child_ends(epoll));
    return 0;
}
