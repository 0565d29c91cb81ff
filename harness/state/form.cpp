#include "harness/state/form.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

/// It is its own transpose, so it serves for gradients too.
Values projected(Values values, std::int64_t side, Form form) {
  for (std::int64_t matrix = 0; matrix < std::ssize(values); matrix += side * side) {
    for (std::int64_t row = 0; row < side; ++row) {
      for (std::int64_t column = 0; column < row; ++column) {
        double& below = values[matrix + row * side + column];
        double& above = values[matrix + column * side + row];
        if (form == Form::symmetric) below = above = (below + above) / 2;
        if (form == Form::lower_triangular) above = 0;
        if (form == Form::upper_triangular) below = 0;
      }
    }
  }
  return values;
}

class WithinForms final : public Subject {
 public:
  explicit WithinForms(std::unique_ptr<Subject> inner) : inner_(std::move(inner)) { list(); }

  std::vector<Slot> slots() override { return list(); }

  void read(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    const Formed* input = formed(slot);
    if (input == nullptr) return inner_->read(slot, offset, values);
    std::copy_n(input->values.begin() + offset, values.size(), values.begin());
  }

  void write(std::size_t slot, std::int64_t offset, std::span<const double> values, Route route) override {
    Formed* input = formed(slot);
    if (input == nullptr) return inner_->write(slot, offset, values, route);
    std::ranges::copy(values, input->values.begin() + offset);
    round_to(listing_[slot].dtype, input->values);
    inner_->write(slot, 0, projected(input->values, listing_[slot].shape.back(), input->form), route);
  }

  void read_gradient(std::size_t slot, std::int64_t offset, std::span<double> values) override {
    const Formed* input = formed(slot);
    if (input == nullptr) return inner_->read_gradient(slot, offset, values);
    Values whole(input->values.size());
    inner_->read_gradient(slot, 0, whole);
    whole = projected(std::move(whole), listing_[slot].shape.back(), input->form);
    std::copy_n(whole.begin() + offset, values.size(), values.begin());
  }

  Forward forward(const Pass& pass) override { return inner_->forward(pass); }
  void backward(std::span<const Values> upstream, const Backward& options) override {
    inner_->backward(upstream, options);
  }
  bool has_gradient(std::size_t slot) override { return inner_->has_gradient(slot); }
  void flush_caches() override { inner_->flush_caches(); }
  void hold_constant(std::size_t slot) override { inner_->hold_constant(slot); }
  std::optional<Mode> mode() override { return inner_->mode(); }
  Declarations declarations() override { return inner_->declarations(); }

 private:
  struct Formed {
    Form form = Form::none;
    Values values;  ///< Before the projection.
  };

  const std::vector<Slot>& list() {
    listing_ = inner_->slots();
    for (std::size_t i = 0; i < listing_.size(); ++i) {
      const Slot& slot = listing_[i];
      if (slot.role != Role::input || inputs_.contains(slot.name)) continue;
      const SnapshotPtr values = inner_->snapshot(i, slot.size());
      inputs_[slot.name] = {form_of(slot, *values), values_of(*values)};
    }
    return listing_;
  }

  Formed* formed(std::size_t slot) {
    const auto found = inputs_.find(listing_.at(slot).name);
    return found == inputs_.end() || found->second.form == Form::none ? nullptr : &found->second;
  }

  std::unique_ptr<Subject> inner_;
  std::vector<Slot> listing_;
  std::map<std::string, Formed> inputs_;
};

}  // namespace

std::string_view to_string(Form form) {
  constexpr std::array names{"of no form", "symmetric", "lower triangular", "upper triangular"};
  return names.at(static_cast<std::size_t>(form));
}

bool may_have_form(const Shape& shape) {
  return shape.size() >= 2 && shape.back() >= 2 && shape.back() == shape[shape.size() - 2];
}

Form form_of(const Slot& slot, const Snapshot& values) {
  const Shape& shape = slot.shape;
  if (!slot.is_input() || !may_have_form(shape) || slot.size() == 0) return Form::none;
  const Values all = values_of(values);
  // A product of a matrix and its transpose need not round alike on both sides, and may have been widened
  // since.
  const double rounding = 4 * epsilon(Dtype::float32) * largest_magnitude(all);
  for (const Form form : {Form::symmetric, Form::lower_triangular, Form::upper_triangular}) {
    const auto close = [&](double one, double other) {
      return one == other || std::abs(one - other) <= rounding;
    };
    if (std::ranges::equal(all, projected(all, shape.back(), form), close)) return form;
  }
  return Form::none;
}

std::unique_ptr<Subject> within_forms(std::unique_ptr<Subject> subject) {
  return std::make_unique<WithinForms>(std::move(subject));
}

}  // namespace gradgate
