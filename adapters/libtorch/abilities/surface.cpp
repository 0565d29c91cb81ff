// The views of its state that a case declares.

#include "adapters/libtorch/elements.h"
#include "adapters/libtorch/errors.h"
#include "adapters/libtorch/subject.h"

namespace gradgate::libtorch {
namespace {

class DeclaredSurface final : public Surface {
 public:
  explicit DeclaredSurface(LayerSubject& subject) : subject_(subject), declared_(subject.description()) {}

  std::optional<std::int64_t> declared_count() override {
    if (!declared_.count) return std::nullopt;
    return call(declared_.count);
  }

  std::optional<Values> flat_vector() override { return values_from(declared_.flat_vector); }

  bool set_flat_vector(std::span<const double> values) override {
    if (!declared_.set_flat_vector) return false;
    // The setter gets the kind of tensor that the getter gives.
    const auto own = declared_.flat_vector ? call(declared_.flat_vector) : torch::Tensor();
    with_short_errors([&] {
      auto flat = tensor_like(torch::empty({std::ssize(values)}, torch::kDouble), values);
      flat = own.defined()
                 ? flat.to(own.scalar_type()).to(own.device())
                 : subject_.placement().apply(subject_.placement().float64 ? flat : flat.to(torch::kFloat));
      call(declared_.set_flat_vector, flat);
    });
    subject_.table().mark_stale();
    return true;
  }

  std::optional<std::vector<Values>> chunks() override {
    if (!declared_.chunks) return std::nullopt;
    std::vector<Values> chunks;
    for (const auto& chunk : call(declared_.chunks)) chunks.push_back(values_or_none(chunk));
    return chunks;
  }

  std::optional<Values> flat_gradient() override { return values_from(declared_.flat_gradient); }

 private:
  static Values values_or_none(const torch::Tensor& tensor) {
    return with_short_errors([&] { return tensor.defined() ? values_of(tensor) : Values(); });
  }

  template <class Method, class... Args>
  typename Method::result_type call(const Method& method, const Args&... arguments) const {
    return with_short_errors([&] {
      const torch::NoGradGuard no_grad;
      const Interception interception(subject_.placement());
      return method(subject_.module(), arguments...);
    });
  }

  std::optional<Values> values_from(const detail::Method<torch::Tensor>& method) const {
    if (!method) return std::nullopt;
    return values_or_none(call(method));
  }

  LayerSubject& subject_;
  const detail::Description& declared_;
};

}  // namespace

std::unique_ptr<Surface> make_surface(LayerSubject& subject) {
  return std::make_unique<DeclaredSurface>(subject);
}

}  // namespace gradgate::libtorch
