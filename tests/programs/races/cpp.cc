// The threads of C++.
#include <condition_variable>
#include <future>
#include <iostream>
#include <shared_mutex>
#include <sstream>
#include <thread>
#include <vector>

#include "cases.h"

template <typename Function> static void run_threads(int count, Function function)
{
    std::vector<std::thread> threads;
    TIMES (count) threads.emplace_back(function, turn);
    for (std::thread &thread : threads) thread.join();
}

RACY(cpp_counter)
{
    run_threads(2, [](int) {
        shared = shared + 1; /* cpp_counter */
    });
}
CLEAN(cpp_mutexes)
{
    std::timed_mutex timed;
    std::shared_mutex readers;
    run_threads(3, [&](int id) {
        TIMES (100) {
            if (std::unique_lock lock{timed, std::chrono::milliseconds(100)})
                shared = shared + 1;
            if (id == 0) {
                std::lock_guard lock{readers};
                other = turn;
            } else {
                std::shared_lock lock{readers};
                sink = other;
            }
        }
    });
}
CLEAN(cpp_queue)
{
    std::mutex mutex;
    std::condition_variable filled;
    std::vector<std::unique_ptr<std::string>> queue;
    run_threads(4, [&](int id) {
        TIMES (50) {
            auto item = std::make_unique<std::string>(100, 'x');
            std::unique_lock lock{mutex};
            if (id % 2) {
                queue.push_back(std::move(item));
                filled.notify_one();
                continue;
            }
            filled.wait(lock, [&] { return !queue.empty(); });
            item = std::move(queue.back());
            queue.pop_back();
            lock.unlock();
            item->append("y");
        }
    });
}

struct Slow {
    volatile int value;
    Slow()
    {
        nap();
        value = 1;
    }
};
static Slow &instance()
{
    static Slow slow;
    return slow;
}
CLEAN(cpp_static)
{
    run_threads(4, [](int id) {
        usleep(id * 3000);
        TIMES (1000) sink = instance().value;
    });
}
RACY(cpp_static_then_write)
{
    run_threads(2, [](int) {
        instance().value = 2; /* cpp_static_then_write */
    });
}
CLEAN(cpp_call_once)
{
    std::once_flag once;
    run_threads(3, [&](int) {
        std::call_once(once, [] {
            nap();
            shared = 1;
        });
        sink = shared;
    });
}
CLEAN(cpp_future)
{
    std::promise<int> promise;
    auto result = std::async(std::launch::async, [future = promise.get_future()]() mutable {
        int value = future.get();
        return other = shared + value, value;
    });
    shared = 1;
    promise.set_value(2);
    sink = result.get();
    sink = other;
}
CLEAN(cpp_shared_pointer)
{
    std::vector<std::shared_ptr<std::vector<int>>> copies[3];
    TIMES (100) {
        auto one = std::make_shared<std::vector<int>>(3);
        for (auto &list : copies) list.push_back(one);
    }
    run_threads(3, [&](int id) {
        for (auto &copy : copies[id]) {
            (*copy)[id]++;
            copy.reset();
        }
    });
}
CLEAN(cpp_streams_and_exceptions)
{
    run_threads(3, [](int id) {
        std::ostringstream text;
        try {
            throw std::runtime_error("thrown");
        } catch (const std::exception &error) {
            text << error.what() << id << 0.5 << std::endl;
        }
        std::cerr << text.str() << id << std::endl;
    });
}
