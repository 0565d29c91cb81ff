// Running the same code on an engine and on LibTorch, and comparing the results.
#pragma once

#include <torch/torch.h>

#include <functional>
#include <string>
#include <vector>

using torch::Tensor;
using Tensors = std::vector<Tensor>;

/// Calls `test` with the device of each engine that was built, under one seed,
/// and fails it if anything fell back.
void on_each_engine(const std::function<void(torch::Device)>& test);

/// Empty if the two have one shape, NaN and infinities in the same places, and elsewhere differ by at most
/// `relative` times the expected element plus `absolute`. Otherwise names the first element that does not.
std::string difference(const Tensor& actual, const Tensor& expected, double relative = 0,
                       double absolute = 0);

inline constexpr double float_epsilon = 0x1p-23;

/// Floats in float64 on the CPU, and other dtypes as they are.
Tensor widened(const Tensor& tensor);
