// twins.cc: C++ of which compilers make several copies or pieces. A line that ends with "ran" runs, and one
// that ends with "never" does not.
#include <coroutine>

static volatile int sink;
static volatile bool yes = true, no = false;

struct Base {
    Base()
    {
        sink = 1; // ran
    }
    virtual ~Base()
    {
        sink = 2; // ran
    }
};

struct Middle : virtual Base {
    Middle()
    {
        sink = 3; // ran
    }
    ~Middle() override
    {
        sink = 4; // ran
    }
};

struct Leaf : Middle {
    ~Leaf() override
    {
        sink = 5; // ran
    }
};

struct Empty {
    virtual ~Empty()
    {
    } // ran
};

struct Idle : Empty {
    ~Idle() override
    {
        sink = 6; // never
    }
};

template <typename T> [[gnu::noinline]] void instance(T value)
{
    if (sizeof value == 1 && yes)
        sink = 7; // ran
    if (no)
        sink = value; // never
}

struct Guard {
    int value;
    ~Guard()
    {
        sink = value; // ran
    }
};

[[gnu::noinline]] void may_throw(bool throws)
{
    if (throws)
        throw 1; // ran
}

[[gnu::noinline]] void unwinds()
{
    Guard outer{8};
    may_throw(yes); // ran
    Guard inner{9}; // never
    may_throw(no);  // never
    sink = 10;      // never
}

[[gnu::noinline]] void unwinds_late()
{
    Guard outer{11};
    if (no) {
        may_throw(no); // never
        sink = 12;     // never
    }
    may_throw(yes); // ran
    if (no)
        may_throw(no); // never
}

[[gnu::noinline]] void catches(void (*function)())
{
    try {
        function(); // ran
        sink = 13;  // never
    } catch (long) {
        sink = 14; // never
    } catch (int) {
        sink = 15; // ran
    }
}

struct Task {
    struct promise_type {
        Task get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };
    std::coroutine_handle<promise_type> handle;
};

[[gnu::noinline]] Task abandoned()
{
    Guard guard{16};
    sink = 17;                      // ran
    co_await std::suspend_always{}; // ran
    sink = 18;                      // never
    co_await std::suspend_always{}; // never
    sink = 19;                      // never
}

[[gnu::noinline]] Task finished()
{
    sink = 20;                      // ran
    co_await std::suspend_always{}; // ran
    if (no)
        co_await std::suspend_always{}; // never
    sink = 21;                          // ran
}

[[gnu::noinline]] Task unstarted()
{
    sink = 22; // never
    co_return; // never
}

[[gnu::noinline]] int returns_with_cleanup()
{
    Guard guard{23};
    may_throw(no); // ran
    return sink;   // ran
} // never missed

Base *volatile kept;
Empty *volatile empty;

int main()
{
    {
        Middle middle;
        kept = &middle;
        Empty plain;
        empty = &plain;
    }
    kept = new Leaf;
    delete kept;
    if (no)
        empty = new Idle; // never
    instance('a');
    if (no)
        instance(1L); // never
    returns_with_cleanup();
    catches(unwinds);
    catches(unwinds_late);

    Task task = abandoned();
    task.handle.resume();
    task.handle.destroy();
    for (task = finished(); !task.handle.done();)
        task.handle.resume();
    unstarted().handle.destroy();
}
