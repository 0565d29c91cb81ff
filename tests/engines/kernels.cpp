// Each of the six kernels against LibTorch, over random shapes, strides, offsets and broadcasts.
#include <rapidcheck.h>

#include <boost/test/unit_test.hpp>
#include <limits>
#include <numeric>
#include <sstream>

#include "comparison.h"
#include "engines/bridge/primitives.h"
#include "message.h"

namespace {

using gradgate::bridge::Ints;
using gradgate::engines::Op;

constexpr float infinity = std::numeric_limits<float>::infinity();

void holds(int runs, const std::function<void(torch::Device)>& property) {
  on_each_engine([&](torch::Device device) {
    const auto result = rc::detail::checkTestable([&] { property(device); }, rc::detail::TestMetadata(),
                                                  rc::detail::TestParams{.seed = 1, .maxSuccess = runs});
    std::ostringstream report;
    rc::detail::printResultMessage(result, report);
    BOOST_TEST(result.template is<rc::detail::SuccessResult>(), report.str());
  });
}

std::int64_t between(std::int64_t low, std::int64_t high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

template <class T>
T one_of(const std::vector<T>& choices) {
  return choices[between(0, choices.size() - 1)];
}

/// Up to four axes, mostly short; one may be empty, or cross a vector, a block or a group.
Ints any_shape(std::int64_t least_rank = 0) {
  Ints shape(between(least_rank, 4));
  for (std::int64_t& size : shape) size = between(1, 4);
  if (!shape.empty())
    shape[between(0, shape.size() - 1)] = one_of<std::int64_t>({1, 2, 3, 0, 7, 8, 9, 63, 65, 257});
  return shape;
}

/// Small whole numbers, so that sums and products are exact in any order.
Tensor whole_numbers(const Ints& shape, torch::Dtype dtype = torch::kFloat) {
  return torch::randint(dtype == torch::kBool || dtype == torch::kByte ? 0 : -3,
                        dtype == torch::kBool ? 2 : 4, shape)
      .to(dtype);
}

Tensor with_non_finite(const Tensor& values) {
  if (!values.is_floating_point() || between(0, 2) > 0) return values;
  const Tensor dice = torch::randint(0, 30, values.sizes());
  return values.masked_fill(dice == 0, NAN)
      .masked_fill(dice == 1, infinity)
      .masked_fill(dice == 2, -infinity);
}

/// The same values on the host and on a device, each in the midst of a storage full of other numbers, with
/// their axes in any order in memory and perhaps with gaps.
struct Twin {
  Tensor host_storage, device_storage, host, device;

  Twin(const Tensor& values, torch::Device target) {
    Ints order(values.dim()), strides(values.dim());
    std::iota(order.rbegin(), order.rend(), 0);
    const bool scattered = between(0, 1) == 1;
    if (scattered && values.dim() > 1) std::swap(order[0], order[between(0, values.dim() - 1)]);
    std::int64_t extent = scattered ? between(1, 2) : 1;
    for (const std::int64_t axis : order) {
      strides[axis] = extent;
      extent = extent * std::max<std::int64_t>(values.size(axis), 1) + (scattered ? between(0, 1) : 0);
    }
    const auto offset = one_of<std::int64_t>({0, 1, 3, 4, 67, 300});
    host_storage = whole_numbers({offset + extent + 9}, values.scalar_type());
    host = host_storage.as_strided(values.sizes(), strides, offset).copy_(values);
    device_storage = host_storage.to(target);
    device = device_storage.as_strided(values.sizes(), strides, offset);
  }

  /// Covers the guards around the values too.
  std::string storage_difference() const { return difference(device_storage, host_storage); }
};

Ints broadcastable_to(Ints shape) {
  shape.erase(shape.begin(), shape.begin() + (between(0, 2) == 0 ? between(0, shape.size()) : 0));
  for (std::int64_t& size : shape) size = between(0, 4) == 0 ? 1 : size;
  return shape;
}

struct Formula {
  Op op;
  std::function<Tensor(const Tensor&, const Tensor&, const Tensor&)> expected;
};

#define FORMULA(op, expression)                                                                    \
  Formula {                                                                                        \
    Op::op, [](auto& a, [[maybe_unused]] auto& b, [[maybe_unused]] auto& c) { return expression; } \
  }

const std::vector<Formula> exact_formulas{
    FORMULA(copy, a),
    FORMULA(neg, -a),
    FORMULA(abs, a.abs()),
    FORMULA(sign, a.sign()),
    FORMULA(add, a + b),
    FORMULA(sub, a - b),
    FORMULA(mul, a* b),
    FORMULA(maximum, torch::maximum(a, b)),
    FORMULA(minimum, torch::minimum(a, b)),
    FORMULA(eq, a == b),
    FORMULA(ne, a != b),
    FORMULA(lt, a < b),
    FORMULA(le, a <= b),
    FORMULA(where, torch::where(a != 0, b, c)),
    FORMULA(mul_add, a* b + c),
    FORMULA(sub_mul, (a - b) * c),
    FORMULA(gate, a.masked_fill(b <= c, 0)),
};

Tensor expected_fold(Op op, const Tensor& values, const Ints& dims) {
  if (op == Op::add) return values.sum(dims, true);
  if (op == Op::maximum) return values.amax(dims, true);
  if (op == Op::minimum) return values.amin(dims, true);
  Tensor product = values;
  for (const std::int64_t dim : dims) product = product.prod(dim, true);
  return product;
}

/// Products of these stay exact however long they are.
Tensor signs(const Ints& shape, torch::Dtype dtype) {
  return (torch::randint(0, 2, shape) * 2 - 1).to(dtype);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(kernels)

BOOST_AUTO_TEST_CASE(map_matches_libtorch_and_writes_nothing_else) {
  holds(200, [](torch::Device device) {
    const Formula formula = one_of(exact_formulas);
    const auto dtype = one_of<torch::Dtype>({torch::kFloat, torch::kFloat, torch::kLong});
    const Ints shape = any_shape();
    const auto operand = [&] {
      return Twin(with_non_finite(whole_numbers(broadcastable_to(shape), dtype)), device);
    };
    const Twin a = operand(), b = operand(), c = operand(), out(whole_numbers(shape, dtype), device);
    gradgate::bridge::map_into(out.device, formula.op, a.device, b.device, c.device);
    const Tensors wide = torch::broadcast_tensors({a.host, b.host, c.host, out.host});
    out.host.copy_(formula.expected(wide[0], wide[1], wide[2]));
    RC_ASSERT(out.storage_difference() == "");
  });
}

BOOST_AUTO_TEST_CASE(copies_convert_between_all_dtypes) {
  holds(80, [](torch::Device device) {
    const std::vector dtypes{torch::kFloat, torch::kLong, torch::kInt,
                             torch::kChar,  torch::kByte, torch::kBool};
    const Ints shape = any_shape();
    const Twin from(whole_numbers(broadcastable_to(shape), one_of(dtypes)), device);
    const Twin to(whole_numbers(shape, one_of(dtypes)), device);
    to.device.copy_(between(0, 2) == 0 ? from.host : from.device);
    to.host.copy_(from.host);
    RC_ASSERT(to.storage_difference() == "");
    RC_ASSERT(difference(to.device, to.host) == "");
  });
}

BOOST_AUTO_TEST_CASE(long_contiguous_maps_get_their_tails) {
  holds(12, [](torch::Device device) {
    const Ints shape{4096 + between(0, 7)};
    const Tensor storage = whole_numbers({shape[0] + 12}), addend = whole_numbers(shape),
                 on_device = storage.to(device);
    on_device.narrow(0, 4, shape[0]).add_(addend.to(device));
    storage.narrow(0, 4, shape[0]).add_(addend);
    RC_ASSERT(difference(on_device, storage) == "");
  });
}

BOOST_AUTO_TEST_CASE(a_map_of_more_than_65535_groups_reaches_every_element) {
  on_each_engine([](torch::Device device) {
    const std::int64_t count = 65'536 * 64 + 77;
    const auto options = torch::dtype(torch::kInt);
    BOOST_TEST(difference(torch::arange(count, options.device(device)), torch::arange(count, options)) == "");
  });
}

BOOST_AUTO_TEST_CASE(int64_keeps_all_its_bits) {
  on_each_engine([](torch::Device device) {
    const Tensor a = torch::randint(-(1LL << 62), 1LL << 62, {500}, torch::kLong);
    const Tensor b = torch::randint(-(1LL << 40), 1LL << 40, {500}, torch::kLong);
    const auto mix = [](const Tensor& x, const Tensor& y) {
      return torch::stack(
          {x.div(y, "floor"), x.div(y, "trunc"), x % y, x.fmod(y), x & y, x | y, x ^ ~y, x + (1LL << 50)});
    };
    BOOST_TEST(difference(mix(a.to(device), b.to(device)), mix(a, b)) == "");
  });
}

BOOST_AUTO_TEST_CASE(reduce_matches_libtorch) {
  holds(120, [](torch::Device device) {
    const Op op = one_of<Op>({Op::add, Op::mul, Op::maximum, Op::minimum});
    const auto dtype = one_of<torch::Dtype>({torch::kFloat, torch::kLong});
    const Ints shape = any_shape(1);
    const Twin in(with_non_finite(op == Op::mul ? signs(shape, dtype) : whole_numbers(shape, dtype)), device);
    Ints dims{between(0, shape.size() - 1)};
    for (std::int64_t dim = 0; dim < dims[0]; ++dim) {
      if (between(0, 1) == 1) dims.push_back(dim);
    }
    RC_PRE(in.host.numel() > 0 || op == Op::add || op == Op::mul);
    RC_ASSERT(difference(gradgate::bridge::reduce(op, in.device, dims, true, dtype),
                         expected_fold(op, in.host, dims)) == "");
  });
}

BOOST_AUTO_TEST_CASE(a_long_sum_does_not_drift) {
  on_each_engine([](torch::Device device) {
    const Tensor values = torch::rand({1'000'003});
    BOOST_TEST(difference(values.to(device).sum(), widened(values).sum(), 4 * float_epsilon) == "");
  });
}

BOOST_AUTO_TEST_CASE(scan_matches_libtorch) {
  holds(60, [](torch::Device device) {
    const auto dtype = one_of<torch::Dtype>({torch::kFloat, torch::kLong});
    const Ints shape = between(0, 9) == 0 ? Ints{2, 9001} : any_shape(1);
    const Twin in(with_non_finite(signs(shape, dtype)), device);
    const std::int64_t dim = between(0, shape.size() - 1);
    RC_ASSERT(difference(in.device.cumsum(dim), in.host.cumsum(dim)) == "");
    RC_ASSERT(difference(in.device.cumprod(dim), in.host.cumprod(dim)) == "");
  });
}

BOOST_AUTO_TEST_CASE(matmul_matches_libtorch_at_tile_borders_and_writes_nothing_else) {
  holds(100, [](torch::Device device) {
    using gradgate::bridge::view_of;
    const auto side = [] { return one_of<std::int64_t>({1, 5, 6, 7, 0, 16, 17, 33, 64, 71, 125}); };
    const std::int64_t batch = between(1, 3), rows = side(), columns = side();
    const std::int64_t depth = between(0, 4) == 0 ? one_of<std::int64_t>({257, 4100}) : side();
    const Twin a(with_non_finite(whole_numbers({batch, rows, depth})), device);
    const Twin b(whole_numbers({one_of<std::int64_t>({batch, 1}), depth, columns}), device);
    const Twin addend(whole_numbers(broadcastable_to({batch, rows, columns})), device);
    const Twin out(whole_numbers({batch, rows, columns}), device);
    gradgate::engines::Matmul product{view_of(out.device), view_of(a.device),
                                      view_of(b.device.expand({batch, -1, -1}))};
    product.weights = between(0, 1) == 1;
    if (between(0, 1) == 1) product.addend = view_of(addend.device);
    product.out.buffer->engine().launch(product);
    out.host.copy_((a.host.unsqueeze(-1) * b.host.unsqueeze(1)).sum(2));
    if (product.addend) out.host.add_(addend.host);
    RC_ASSERT(out.storage_difference() == "");
  });
}

BOOST_AUTO_TEST_CASE(gather_and_scatter_match_libtorch_and_write_nothing_else) {
  holds(100, [](torch::Device device) {
    const auto dtype = one_of<torch::Dtype>({torch::kFloat, torch::kLong});
    const Ints index_shape = between(0, 19) == 0 ? Ints{9001} : any_shape(1);
    const std::int64_t dim = between(0, index_shape.size() - 1);
    Ints shape = index_shape;
    shape[dim] = between(1, 5);
    const Twin table(with_non_finite(whole_numbers(shape, dtype)), device);
    const Twin index(torch::randint(0, shape[dim], index_shape, torch::kLong), device);
    const Twin values(with_non_finite(whole_numbers(index_shape, dtype)), device);
    RC_ASSERT(difference(table.device.gather(dim, index.device), table.host.gather(dim, index.host)) == "");

    const Op op = one_of<Op>({Op::add, Op::copy, Op::maximum});
    gradgate::bridge::scatter_into(table.device, dim, index.device, values.device, op);
    if (op == Op::copy) {
      table.host.scatter_(dim, index.host, values.host);
    } else {
      table.host.scatter_reduce_(dim, index.host, values.host, op == Op::add ? "sum" : "amax");
    }
    RC_ASSERT(table.storage_difference() == "");
  });
}

BOOST_AUTO_TEST_CASE(an_index_out_of_range_is_an_error_by_the_next_read) {
  on_each_engine([](torch::Device device) {
    const Tensor table = torch::ones({5}, device);
    for (const std::int64_t index : {5LL, -1LL, 1LL << 32}) {
      const Tensor indices = torch::full({2}, index, torch::device(device).dtype(torch::kLong));
      CHECK_SAYS(table.gather(0, indices).cpu(), "out of range for an axis of size 5");
      CHECK_SAYS(table.index_add(0, indices, table.narrow(0, 0, 2)).cpu(),
                 "out of range for an axis of size 5");
    }
    BOOST_TEST(table.sum().item<float>() == 5);
  });
}

BOOST_AUTO_TEST_CASE(a_copy_within_one_storage_reads_before_it_writes) {
  on_each_engine([](torch::Device device) {
    const Tensor square = whole_numbers({40, 40}), on_device = square.to(device);
    BOOST_TEST(difference(on_device.add_(on_device.t()), square + square.t()) == "");
  });
}

BOOST_AUTO_TEST_SUITE_END()
