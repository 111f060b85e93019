#include "cuda/cublas_lt.hpp"

#include <bit>

#include "common/shared_library.hpp"

namespace backplane::cuda {
namespace {

using gpu_runtime::Matrices;
using gpu_runtime::ProductCall;
using Owned = std::unique_ptr<void, Result (*)(Handle)>;

cublas::Element element_for(DataType type) {
    if (type == DataType::f16) return cublas::f16;
    return type == DataType::bf16 ? cublas::bf16 : cublas::f32;
}

cublas::Compute compute_type_for(const ProductCall& call) {
    switch (call.factors == DataType::f32 ? call.precision : Precision::model) {
        case Precision::tf32: return cublas::in_tf32;
        case Precision::bf16: return cublas::in_bf16;
        case Precision::fp16: return cublas::in_f16;
        default: return cublas::in_f32;
    }
}

/// A call in the library's terms, D = A B + beta C. Its matrices are stored column by column, so to it ours
/// are transposed, and A is the right factor.
class Description {
public:
    Description(const CublasLt& library, const ProductCall& call)
        : library_(library),
          call_(call),
          c_(call.has_addend ? call.addend : call.result),
          product_(describe_product()),
          layouts_{describe(call.right, call.factors, call.depth, call.columns, call.is_right_transposed),
                   describe(call.left, call.factors, call.rows, call.depth, call.is_left_transposed),
                   describe(c_, DataType::f32, call.rows, call.columns, false),
                   describe(call.result, DataType::f32, call.rows, call.columns, false)} {}

    /// The library keeps its recent answers.
    [[nodiscard]] std::optional<Choice> choose(Handle handle) const {
        const Owned preference = make(library_.create_preference, library_.destroy_preference);
        set<std::uint64_t>(library_.set_in_preference, preference, cublas::workspace_bytes,
                           call_.workspace_bytes);
        for (int which = cublas::alignment_of_a;
             const Matrices& matrices : {call_.right, call_.left, c_, call_.result}) {
            const int zeros = std::countr_zero(matrices.address | codegen::gpu::tensor_alignment);
            set<std::uint32_t>(library_.set_in_preference, preference, which++, 1U << zeros);
        }
        Choice choice{};
        int count = 0;
        const Result result =
            library_.choose(handle, product_.get(), layouts_[0].get(), layouts_[1].get(), layouts_[2].get(),
                            layouts_[3].get(), preference.get(), 1, &choice, &count);
        return result == success && count > 0 ? std::optional(choice) : std::nullopt;
    }

    void multiply(Handle handle, const Choice& choice, Handle stream) const {
        const float alpha = 1;
        const float beta = call_.has_addend ? 1 : 0;
        library_.check(library_.multiply(
            handle, product_.get(), &alpha, call_.right.address, layouts_[0].get(), call_.left.address,
            layouts_[1].get(), &beta, c_.address, layouts_[2].get(), call_.result.address, layouts_[3].get(),
            &choice, call_.workspace, call_.workspace_bytes, stream));
    }

private:
    template <typename Create, typename... Arguments>
    Owned make(Create create, Result (*destroy)(Handle), Arguments... arguments) const {
        Handle object = nullptr;
        library_.check(create(&object, arguments...));
        return {object, destroy};
    }

    template <typename Value>
    void set(Result (*setter)(Handle, int, const void*, Size), const Owned& object, int which,
             std::type_identity_t<Value> value) const {
        library_.check(setter(object.get(), which, &value, sizeof value));
    }

    [[nodiscard]] Owned describe_product() const {
        Owned product =
            make(library_.create_product, library_.destroy_product, compute_type_for(call_), cublas::f32);
        const auto setter = library_.set_in_product;
        set<std::int32_t>(setter, product, cublas::transposes_a, call_.is_right_transposed ? 1 : 0);
        set<std::int32_t>(setter, product, cublas::transposes_b, call_.is_left_transposed ? 1 : 0);
        const cublas::Epilogue with_bias = call_.has_relu ? cublas::bias_and_relu : cublas::bias;
        const cublas::Epilogue without_bias = call_.has_relu ? cublas::relu : cublas::plain;
        set<std::uint32_t>(setter, product, cublas::epilogue, call_.has_bias ? with_bias : without_bias);
        if (call_.has_bias) set<Address>(setter, product, cublas::bias_address, call_.bias.address);
        return product;
    }

    [[nodiscard]] Owned describe(const Matrices& matrices, DataType type, std::int64_t rows,
                                 std::int64_t columns, bool is_transposed) const {
        if (is_transposed) std::swap(rows, columns);
        Owned layout =
            make(library_.create_layout, library_.destroy_layout, element_for(type),
                 static_cast<std::uint64_t>(columns), static_cast<std::uint64_t>(rows), matrices.row_stride);
        if (call_.batches == 1) return layout;
        set<std::int32_t>(library_.set_in_layout, layout, cublas::batches,
                          static_cast<std::int32_t>(call_.batches));
        set<std::int64_t>(library_.set_in_layout, layout, cublas::batch_stride, matrices.batch_stride);
        return layout;
    }

    const CublasLt& library_;
    const ProductCall& call_;
    Matrices c_;
    Owned product_;
    std::array<Owned, 4> layouts_;
};

class CublasMultiplier final : public gpu_runtime::Multiplier {
public:
    CublasMultiplier(const CublasLt& library, Handle handle)
        : library_(library), handle_(handle, library.destroy) {}

    [[nodiscard]] bool takes(const ProductCall& call) const override {
        return std::max({call.batches, call.rows, call.columns, call.depth}) <= INT32_MAX &&
               Description(library_, call).choose(handle_.get());
    }

    void multiply(const ProductCall& call, Handle stream) const override {
        const Description description(library_, call);
        const std::optional<Choice> choice = description.choose(handle_.get());
        if (!choice)
            fail(ErrorCode::unsupported,
                 "cuBLASLt has no algorithm for a product. Compile with the option products=generated");
        description.multiply(handle_.get(), *choice, stream);
    }

private:
    const CublasLt& library_;
    Owned handle_;
};

}  // namespace

WantedLibrary CublasLt::wanted() {
    return {"cuBLASLt",
            "BACKPLANE_CUBLASLT",
            {"libcublasLt.so.12", "libcublasLt.so.13", "libcublasLt.so"},
            "Install cuBLAS for faster products",
            true};
}

CublasLt::CublasLt() {
    const SharedLibrary library(wanted());
#define BACKPLANE_FIND(name, theirs, parameters) library.find(name, #theirs);
    BACKPLANE_CUBLAS_FUNCTIONS(BACKPLANE_FIND)
#undef BACKPLANE_FIND
    library.find(version_, "cublasLtGetVersion");
    library.find(text_of_, "cublasLtGetStatusString");
}

std::string CublasLt::version() const {
    const Size number = version_();
    return concatenate(number / 10'000, '.', number / 100 % 100, '.', number % 100);
}

std::unique_ptr<gpu_runtime::Multiplier> CublasLt::open() const {
    Handle handle = nullptr;
    return create(&handle) == success ? std::make_unique<CublasMultiplier>(*this, handle) : nullptr;
}

void CublasLt::check(Result result) const {
    if (result == success) return;
    fail(result == cublas::out_of_memory ? ErrorCode::out_of_memory : ErrorCode::internal,
         "cuBLASLt failed: ", text_of_(result));
}

}  // namespace backplane::cuda
