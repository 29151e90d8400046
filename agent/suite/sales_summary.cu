// Databases: a filter on dates, then sums and a maximum grouped by region.
struct Sale {
    int day;
    int region;
    int quantity;
    int unit_cents;
};

struct Summary {
    unsigned long long orders;
    unsigned long long revenue_cents;
    unsigned long long largest_cents;
};

__device__ void add_sale(Summary* summary, const Sale& sale) {
    unsigned long long cents = (unsigned long long)sale.quantity * sale.unit_cents;
    atomicAdd(&summary->orders, 1ull);
    atomicAdd(&summary->revenue_cents, cents);
    atomicMax(&summary->largest_cents, cents);
}

__global__ void sales_summary(const Sale* sales, Summary* summaries, int first_day, int last_day, int regions, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        Sale sale = sales[i];
        if (sale.day < first_day || sale.day > last_day) continue;
        if (sale.region < 0 || sale.region >= regions) continue;
        add_sale(&summaries[sale.region], sale);
    }
}
