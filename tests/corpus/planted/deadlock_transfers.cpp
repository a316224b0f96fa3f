// Three tellers each lock the paying account and then the paid one, round a ring. An auditor piles up behind them.
// kind: deadlock
// stop: 1.5
#include "../corpus.h"
#include <mutex>
#include <thread>
#include <vector>

struct Account {
    std::mutex mutex;
    long balance = 100;
};

NOINLINE static void transfer(Account &from, Account &to) {
    std::lock_guard<std::mutex> payer(from.mutex);
    SLEEP_MS(10);
    std::lock_guard<std::mutex> payee(to.mutex);
    from.balance--;
    to.balance++;
}

NOINLINE static long read_balance(Account &account) {
    std::lock_guard<std::mutex> hold(account.mutex);
    return account.balance;
}

NOINLINE static void teller(Account *from, Account *to) {
    for (;;) {
        transfer(*from, *to);
        SLEEP_MS(1);
    }
}

int main() {
    start_idle_pool(5);
    start_timer(20);
    std::vector<Account> accounts(3);
    SLEEP_MS(100);
    for (size_t i = 0; i < 3; i++)
        std::thread(teller, &accounts[i], &accounts[(i + 1) % 3]).detach();
    for (;;) {
        SLEEP_MS(30);
        read_balance(accounts[0]);
    }
}
