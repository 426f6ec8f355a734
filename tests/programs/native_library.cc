// A library for the tests of native symbols, with the names and the inlining of C++.
#include <map>
#include <string>
#include <vector>

namespace shop
{
template <typename Price> class Basket
{
    std::map<std::string, std::vector<Price>> items;

  public:
    __attribute__((noinline)) Price add(const std::string &name, Price price)
    {
        items[name].push_back(price);
        return [&] { return items[name].front(); }();
    }
};

double checkout(const char *name)
{
    Basket<double> basket;
    return basket.add(name, 9.5);
}
} // namespace shop
