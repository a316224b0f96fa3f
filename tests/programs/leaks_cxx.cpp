// A C++ program that prints and uses threads, locales, exceptions and plugins, and one that loses objects.
#include "hidden.h"

#include <dlfcn.h>
#include <future>
#include <iconv.h>
#include <iostream>
#include <locale>
#include <map>
#include <memory>
#include <netdb.h>
#include <pwd.h>
#include <regex>
#include <thread>
#include <vector>

struct Named {
    virtual ~Named() = default;
    std::string name = std::string(100, 'n');
};

struct Counted {
    virtual ~Counted() = default;
    long count = 0;
};

struct Both : Named, Counted {};

struct alignas(64) Wide : Counted {};

static Wide *volatile no_wide_objects;
static Counted *volatile second_base;
static Named *volatile no_objects;
static std::map<int, std::string> *volatile singleton;
static thread_local std::vector<std::string> scratch;

static void use_libc() {
    iconv_t converter = iconv_open("UTF-16", "ISO-8859-2");
    CHECK(converter != (iconv_t)-1 && iconv_close(converter) == 0);
    CHECK(getpwuid(0) != nullptr);
    CHECK(getservbyname("no-such-service", "tcp") == nullptr);
    time_t now = 0;
    CHECK(localtime(&now) != nullptr && strerror(12345) != nullptr);
}

static size_t work(int index) {
    scratch.emplace_back(1000, 'x');
    try {
        throw std::runtime_error(std::to_string(index));
    } catch (const std::exception &error) {
        return std::regex_match(error.what(), std::regex("[0-9]+"));
    }
}

FRAME void healthy() {
    std::locale::global(std::locale("de_DE.UTF-8"));
    std::cout.imbue(std::locale());
    std::cout << 1234567.5 << std::endl;
    second_base = new Both;
    no_objects = new Named[opaque(0)];
    no_wide_objects = new Wide[opaque(0)];
    singleton = new std::map<int, std::string>{{1, std::string(50, 'a')}, {2, std::string(60, 'b')}};
    use_libc();
    CHECK(dlopen("libplugin.so", RTLD_NOW) != nullptr);
    CHECK(dlclose(dlopen("libunwinding_plugin.so", RTLD_NOW)) == 0);
    std::vector<std::future<size_t>> results(4);
    for (int i = 0; i < 4; i++)
        results[i] = std::async(std::launch::async, work, i);
    for (auto &result : results)
        std::cout << result.get() << '\n';
    std::thread([kept = std::make_shared<Both>()] {
        scratch.emplace_back(1000, 'y');
        std::this_thread::sleep_for(std::chrono::hours(1));
    }).detach();
}

FRAME void lose_objects() {
    for (int i = 0; i < 5; i++)
        keep(new Named);
    printf("%zu\n", sizeof(Named));
}

MAIN(CASE(healthy), CASE(lose_objects))
