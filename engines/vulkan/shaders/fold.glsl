// The operations that reductions, scans and scatters combine elements with.

float fold(float total, float value) {
  if (op == op_add) return total + value;
  if (op == op_mul) return total * value;
  if (op == op_copy || is_nan(value)) return value;
  if (is_nan(total)) return total;
  return op == op_maximum ? max(total, value) : min(total, value);
}

int64_t fold(int64_t total, int64_t value) {
  if (op == op_add) return total + value;
  if (op == op_mul) return total * value;
  if (op == op_copy) return value;
  return op == op_maximum ? max(total, value) : min(total, value);
}
