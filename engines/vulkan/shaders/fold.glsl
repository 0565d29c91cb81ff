// The operations that reductions, scans and scatters combine elements with; `variant` says which.
const uint fold_copy = 0, fold_add = 1, fold_mul = 2, fold_maximum = 3;

float fold(float total, float value) {
  if (variant == fold_copy) return value;
  if (variant == fold_add) return total + value;
  if (variant == fold_mul) return total * value;
  return variant == fold_maximum ? larger(total, value) : smaller(total, value);
}

int64_t fold(int64_t total, int64_t value) {
  if (variant == fold_copy) return value;
  if (variant == fold_add) return total + value;
  if (variant == fold_mul) return total * value;
  return variant == fold_maximum ? max(total, value) : min(total, value);
}
