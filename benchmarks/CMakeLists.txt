add_subdirectory(matmul)
