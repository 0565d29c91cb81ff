// Matrix products and distances.
#include <cmath>

#include "engines/bridge/primitives.h"

namespace gradgate::bridge {
namespace {

/// A parameter, or a view of one, is worth caching. The results of earlier operators are not.
bool is_weight(const Tensor& matrix) { return (matrix.is_view() ? matrix._base() : matrix).is_leaf(); }

/// beta * addend + alpha * a × b, on batches. With beta 0 the addend is not read, so its NaN do not spread.
Tensor scaled_product(const Tensor& addend, const Tensor& a, const Tensor& b, double beta, double alpha,
                      bool weights) {
  Tensor term;
  if (beta != 0) term = beta == 1 ? addend : addend * beta;
  if (alpha == 1) return multiply_batches(a, b, term, weights);
  return map(Op::mul_add, multiply_batches(a, b, {}, weights), alpha,
             term.defined() ? Value(term) : Value(0));
}

Tensor dense(const Tensor& addend, const Tensor& a, const Tensor& b, double beta, double alpha) {
  TORCH_CHECK(a.dim() == 2 && b.dim() == 2 && a.size(1) == b.size(0),
              "mat1 and mat2 shapes cannot be multiplied (", a.sizes(), " and ", b.sizes(), ")");
  return scaled_product(addend, a.unsqueeze(0), b.unsqueeze(0), beta, alpha, is_weight(b)).squeeze(0);
}

Tensor dot(const Tensor& a, const Tensor& b) {
  TORCH_CHECK(a.dim() == 1 && a.sizes() == b.sizes(), "dot needs two vectors of one size, not ", a.sizes(),
              " and ", b.sizes());
  return (a * b).sum(a.scalar_type());
}

Tensor differences(const Tensor& a, const Tensor& b) { return a.unsqueeze(-2) - b.unsqueeze(-3); }

/// Not the norm's own derivative: where several differences are the largest, each gets the whole gradient.
Tensor distances_backward(const Tensor& grad, const Tensor& a, const Tensor& b, double p,
                          const Tensor& distances) {
  const Tensor gaps = differences(a, b);
  if (p == 0) return at::zeros_like(gaps).sum(-2);
  const Tensor lengths = distances.unsqueeze(-1);
  const Tensor slopes = std::isinf(p) ? gaps.abs() == lengths : (gaps.abs() / lengths).pow(p - 1);
  return choose(gaps == 0, 0.0, gaps.sign() * slopes * grad.unsqueeze(-1)).sum(-2);
}

}  // namespace

void define_linear() {
  define("addmm", dense);
  define("mm", [](const Tensor& a, const Tensor& b) { return dense({}, a, b, 0, 1); });
  define("bmm", [](const Tensor& a, const Tensor& b) { return multiply_batches(a, b); });
  define("baddbmm", [](const Tensor& addend, const Tensor& a, const Tensor& b, double beta, double alpha) {
    return scaled_product(addend, a, b, beta, alpha, false);
  });
  define("addmv",
         [](const Tensor& addend, const Tensor& matrix, const Tensor& vector, double beta, double alpha) {
           return dense(addend, vector.unsqueeze(0), matrix.t(), beta, alpha).squeeze(0);
         });
  define("linalg_cross", [](const Tensor& a, const Tensor& b, std::int64_t dim) {
    TORCH_CHECK(a.size(dim) == 3 && b.size(dim) == 3, "a cross product needs 3 elements along axis ", dim);
    return (a * b.roll(-1, dim) - a.roll(-1, dim) * b).roll(-1, dim);
  });
  define("dot", dot);
  define("vdot", dot);
  define("_cdist_forward", [](const Tensor& a, const Tensor& b, double p) {
    // Points without coordinates are at no distance, where a largest difference would be undefined.
    return at::linalg_vector_norm(differences(a, b), a.size(-1) == 0 ? 1 : p, -1);
  });
  define("_cdist_backward", distances_backward);
}

}  // namespace gradgate::bridge
