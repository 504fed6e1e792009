/* call.m for Octave, which has no loadlibrary. Build it in this folder: mkoctfile --mex call.c */
#include <mex.h>
#include <stdint.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#define LOAD(path) ((void *)LoadLibraryA(path))
#define CAUSE "it, or a library that it needs, was not found"
#define FIND(library, name) ((void (*)(void))GetProcAddress(library, name))
#else
#include <dlfcn.h>
#define LOAD(path) dlopen(path, RTLD_NOW)
#define CAUSE dlerror()
#define FIND dlsym
#endif

static mxClassID class_named(const char *name)
{
    static const char *names[] = {"double", "uint8", "int16", "uint32", "int64", "uint64"};
    static const mxClassID classes[] = {mxDOUBLE_CLASS, mxUINT8_CLASS, mxINT16_CLASS, mxUINT32_CLASS, mxINT64_CLASS, mxUINT64_CLASS};
    for (int i = 0; name && i < 6; i++)
        if (!strcmp(name, names[i])) return classes[i];
    mexErrMsgIdAndTxt("gpustream:internal", "an output of an unknown class");
    return mxUNKNOWN_CLASS;
}

void mexFunction(int outputs, mxArray *out[], int inputs, const mxArray *in[])
{
    /* The library is never unloaded, so its streams outlive a `clear all`. */
    static void *library;
    if (!library) {
        mxArray *path, *name = mxCreateString("gpustream.internal.library()");
        mexCallMATLAB(1, &path, 1, &name, "eval");
        if (!(library = LOAD(mxArrayToString(path))))
            mexErrMsgIdAndTxt("gpustream:library", "cannot load %s (%s); a CUDA build needs the NVIDIA driver", mxArrayToString(path), CAUSE);
    }
    /* Every argument is an integer or a pointer, and on a 64-bit machine both are passed in the same way. */
    typedef int32_t (*Function)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
    Function function = inputs >= 1 && inputs <= 6 && mxIsChar(in[0]) ? (Function)FIND(library, mxArrayToString(in[0])) : NULL;
    if (!function) mexErrMsgIdAndTxt("gpustream:library", "the library lacks a function; use the one that came with this package");

    uint64_t words[5] = {0};
    mxArray *output = NULL;
    for (int i = 1; i < inputs; i++) {
        if (!mxIsCell(in[i])) {
            words[i - 1] = mxIsUint64(in[i]) ? *(uint64_t *)mxGetData(in[i]) : (uint64_t)mxGetScalar(in[i]);
        } else if (mxGetNumberOfElements(in[i]) == 1) {
            words[i - 1] = (uintptr_t)mxGetData(mxGetCell(in[i], 0));
        } else {
            mxClassID class = class_named(mxArrayToString(mxGetCell(in[i], 0)));
            output = mxCreateNumericMatrix((mwSize)mxGetScalar(mxGetCell(in[i], 1)), 1, class, mxREAL);
            words[i - 1] = (uintptr_t)mxGetData(output);
        }
    }
    out[0] = mxCreateDoubleScalar(function(words[0], words[1], words[2], words[3], words[4]));
    if (outputs > 1) out[1] = output ? output : mxCreateDoubleMatrix(0, 0, mxREAL);
}
