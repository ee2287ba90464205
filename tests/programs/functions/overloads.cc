// overloads.cc: C++ functions whose names are alike, look like globs, or have no linkage name in gcc's DWARF.
// Each writes to `table` a known number of times.
#include <coroutine>

#define INLINED inline __attribute__((always_inline))
#define CALLED __attribute__((noinline))

volatile int table[16];
volatile int ten = 10;

CALLED void put(char *)
{
    table[0] = 1;
}

CALLED void put(char)
{
    table[1] = 1;
}

CALLED void put(char *, int)
{
    table[2] = 1;
}

namespace store
{
struct Box {
    CALLED void get()
    {
        table[3] = 1;
    }
    CALLED void get() const
    {
        table[4] = 1;
    }
    CALLED void operator*()
    {
        table[5] = 1;
    }
    CALLED void operator*=(int)
    {
        table[6] = 1;
    }
};

static INLINED void hidden(const Box &, unsigned long)
{
    table[7] = 1;
}

static INLINED void hidden(const char *)
{
    table[8] = 1;
}
} // namespace store

namespace
{
template <typename Value> inline void twice(Value *)
{
    table[9] = 1;
}

INLINED void throws()
{
    table[10] = 1;
    throw 1;
}
} // namespace

struct First {
    virtual void first()
    {
    }
};

struct Second {
    virtual void second() = 0;
};

struct Both : First, Second {
    void second() override
    {
        table[11] = 1;
    }
};

struct Task {
    struct promise_type {
        Task get_return_object()
        {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_never initial_suspend()
        {
            return {};
        }
        std::suspend_never final_suspend() noexcept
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

CALLED Task resumable(int)
{
    table[12] = 1;
    co_await std::suspend_always{};
    table[12] = 2;
}

int main()
{
    char text[] = "a";
    put(text);
    put('a');
    put(text, 1);
    store::Box box;
    const store::Box &fixed = box;
    box.get();
    fixed.get();
    *box;
    box *= 2;
    auto lambda = [](int i) { table[13] = i; };
    for (int i = 0; i < ten; i++) {
        store::hidden(box, 1);
        store::hidden(text);
        twice(&box);
        lambda(i);
    }
    void (*volatile pointer)(store::Box *) = twice<store::Box>;
    pointer(&box);
    try {
        throws();
    } catch (int) {
        table[14] = 1;
    }
    Both both;
    Second *volatile second = &both;
    second->second();
    Task task = resumable(1);
    void *volatile frame = task.handle.address();
    std::coroutine_handle<>::from_address(frame).resume();
}
