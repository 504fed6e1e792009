/* bare_take(stream, count): the least that a MEX function can do to return a buffer's samples. */
#include <gpustream.h>
#include <mex.h>

void mexFunction(int outputs, mxArray *out[], int inputs, const mxArray *in[])
{
    gpustream_buffer buffer;
    if (outputs != 1 || inputs != 2 || gpustream_acquire(*(uint64_t *)mxGetData(in[0]), GPUSTREAM_FOREVER, &buffer)) mexErrMsgTxt("no buffer");
    out[0] = mxCreateUninitNumericMatrix((mwSize)mxGetScalar(in[1]), 1, mxINT16_CLASS, mxREAL);
    gpustream_read_samples(buffer.handle, mxGetData(out[0]), (uint64_t)mxGetScalar(in[1]));
    gpustream_release(buffer.handle);
}
