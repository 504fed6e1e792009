/* through_thunk(library, thunk, function, kinds, arguments...): a kind is 0 for a value, 1 an input, 2 the output. */
#include <dlfcn.h>
#include <mex.h>
#include <stdint.h>
#include <string.h>

void mexFunction(int outputs, mxArray *out[], int inputs, const mxArray *in[])
{
    void *library = dlopen(mxArrayToString(in[0]), RTLD_NOW);
    int32_t (*thunk)(void *, const char *, int) = dlsym(library, mxArrayToString(in[1]));
    /* A narrow argument fills only the start of its word. */
    char stack[8 * 8];
    memset(stack, 0xA5, sizeof stack);
    mxArray *output = mxCreateDoubleScalar(0);
    for (int i = 4; i < inputs; i++) {
        double kind = mxGetPr(in[3])[i - 4];
        if (kind == 2) output = mxCreateNumericMatrix(mxGetNumberOfElements(in[i]), 1, mxGetClassID(in[i]), mxREAL);
        void *data = mxGetData(kind == 2 ? output : in[i]);
        memcpy(stack + 8 * (i - 4), kind ? (void *)&data : data, kind ? 8 : mxGetElementSize(in[i]));
    }
    out[0] = mxCreateDoubleScalar(thunk(dlsym(library, mxArrayToString(in[2])), stack, 8 * (inputs - 4)));
    if (outputs > 1) out[1] = output;
}
