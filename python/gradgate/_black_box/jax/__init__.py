"""JAX functions and modules. Importing this folder imports JAX."""
