units: first.o second.o
	nvcc $^ -o $@

%.o: %.cu
	nvcc -DSIZE=512 -c $< -o $@
