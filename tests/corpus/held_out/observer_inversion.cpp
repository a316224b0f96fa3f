// An edit locks the document and then its view, and a repaint does the reverse. Here they never overlap.
// kind: lock-order
// events: +lock-order
#include <chrono>
#include <mutex>
#include <thread>

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Editor {
    std::mutex document_mutex, view_mutex;
    int revision = 0, painted = 0;
    bool stale = false;

    [[gnu::noinline]] void apply_edit() {
        std::lock_guard document(document_mutex);
        revision++;
        std::lock_guard view(view_mutex);
        stale = true;
    }

    [[gnu::noinline]] void repaint() {
        std::lock_guard view(view_mutex);
        stale = false;
        std::lock_guard document(document_mutex);
        painted = revision;
    }
};

int main() {
    Editor editor;
    const auto start = Clock::now();
    std::thread painter([&] {
        std::this_thread::sleep_until(start + 900ms);
        while (Clock::now() < start + 1400ms) {
            editor.repaint();
            std::this_thread::sleep_for(16ms);
        }
    });
    while (Clock::now() < start + 500ms) {
        editor.apply_edit();
        std::this_thread::sleep_for(10ms);
    }
    painter.join();
    return editor.stale ? 1 : 0;
}
