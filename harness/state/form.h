// Inputs that have a form, which no caller would move them out of.
#pragma once

#include <memory>

#include "harness/subject/subject.h"

namespace gradgate {

enum class Form { none, symmetric, lower_triangular, upper_triangular };

std::string_view to_string(Form form);

/// Whether the last two axes hold square matrices.
bool may_have_form(const Shape& shape);

/// The form that every matrix in the last two axes of a floating input has.
Form form_of(const Slot& slot, const Snapshot& values);

/// The layer behind a projection of each such input onto its form. It has none of the subject's abilities.
std::unique_ptr<Subject> within_forms(std::unique_ptr<Subject> subject);

}  // namespace gradgate
