// Templates, lambdas, virtual calls, exceptions and initialisers, some of which never run. A comment gives
// the count that a line must have.
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace shop
{
struct Shape {
    virtual ~Shape() = default;
    virtual int area() const = 0;
    std::string name;
};

struct Square : Shape {
    explicit Square(int length) : side(length)
    {
        name = "square";
    }
    int area() const override
    {
        return side * side; // count 3
    }
    int perimeter() const __attribute__((used))
    {
        return 4 * side; // count 0
    }
    int side;
};

template <typename T, typename U> T larger(T a, U b)
{
    if (a > b)    // count 3
        return a; // count 1
    return b;     // count 2
}

static int check(int n)
{
    std::string text = std::to_string(n);
    if (n > 5)
        throw std::range_error(text); // count 1
    return n;
}
} // namespace shop

static int first = shop::check(1);

int main(int argc, char **)
{
    std::vector<std::unique_ptr<shop::Shape>> shapes;
    for (int i = 1; i <= 3; i++)
        shapes.push_back(std::make_unique<shop::Square>(i));
    int total = first;
    auto add = [&](int n) {
        total += n; // count 3
    };
    auto reset = [&] {
        total = 0; // count 0
    };
    try {
        for (const auto &shape : shapes)
            add(shape->area());
        shop::check(total);
        total = -1; // count 0
    } catch (const std::logic_error &) {
        total = -2; // count 0
    } catch (const std::range_error &error) {
        std::cout << error.what() << '\n'; // count 1
    }
    if (argc > 5)
        reset();
    return shop::larger(1, 2) + shop::larger(3, 2) + shop::larger(1L, 2) == 7 ? 0 : 1;
}

int unused(int n)
{
    return n + 1; // count 0
}
