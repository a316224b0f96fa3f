// A renderer starts six independent threads, as it would on a workstation, but is allowed one CPU.
// kind: starvation
// cpus: 1
#include <chrono>
#include <cmath>
#include <cstdio>
#include <future>
#include <vector>

using Clock = std::chrono::steady_clock;

[[gnu::noinline]] static double trace_row(double angle) {
    double light = 0;
    for (int ray = 1; ray < 20000; ray++)
        light += std::sin(angle * ray) / ray;
    return light;
}

static double render_band(int band, Clock::time_point deadline) {
    double light = 0;
    for (int row = 0; Clock::now() < deadline; row++)
        light += trace_row(band + row * 0.001);
    return light;
}

int main() {
    const auto deadline = Clock::now() + std::chrono::milliseconds(1500);
    std::promise<void> finished;
    auto progress = std::async(std::launch::async, [done = finished.get_future()] {
        while (done.wait_for(std::chrono::milliseconds(200)) == std::future_status::timeout)
            std::putchar('.');
    });
    std::vector<std::future<double>> bands(6);
    int number = 0;
    for (auto &band : bands)
        band = std::async(std::launch::async, render_band, number++, deadline);
    double light = 0;
    for (auto &band : bands)
        light += band.get();
    finished.set_value();
    std::printf("%f\n", light);
}
