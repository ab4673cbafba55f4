AC_INIT([rekern], [0.1.0])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AS_CASE([$srcdir], [*' '*],
  [AC_MSG_ERROR([make cannot take a source folder with spaces; run ./configure in that folder, or by a relative name])])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_RANLIB
AM_PROG_AR
AC_C_BIGENDIAN([AC_MSG_ERROR([rekern needs a little-endian machine])], [:], [], [:])

m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg-config is missing; ./dev setup installs it])])
PKG_CHECK_MODULES([CODECS], [libzstd liblz4 libxxhash zlib])
PKG_CHECK_MODULES([JANSSON], [jansson >= 2.13])
PKG_CHECK_MODULES([GIT2], [libgit2 >= 1.1])
PKG_CHECK_MODULES([INIH], [inih])
PKG_CHECK_MODULES([ZIP], [libzip >= 1.5])
PKG_CHECK_MODULES([CHECK], [check >= 0.15], [have_check=yes], [have_check=no])
AC_CHECK_HEADER([mpfr.h], [], [have_check=no])
AM_CONDITIONAL([HAVE_TEST_LIBRARIES], [test $have_check = yes])
AC_CHECK_LIB([iberty], [cplus_demangle_v3_callback], [:],
  [AC_MSG_ERROR([libiberty is missing; on Debian and Ubuntu it is in libiberty-dev])])

AC_ARG_VAR([NVCC], [NVIDIA's compiler, from CUDA 12 or 13])
AC_ARG_VAR([NVCCFLAGS], [more flags for it, such as -ccbin g++-12])
AC_PATH_PROG([NVCC], [nvcc], [], [$CUDA_HOME/bin:$PATH:/usr/local/cuda/bin])
AS_IF([test -z "$NVCC"],
  [AC_MSG_ERROR([nvcc is missing; give NVCC=/path/to/nvcc, or let ./dev setup fetch it])])
AS_CASE([$NVCC], [*' '*],
  [AC_MSG_ERROR([make cannot take a toolkit with spaces in its path; make a link to the toolkit, and give NVCC=LINK/bin/nvcc])])

AC_MSG_CHECKING([the CUDA version])
CUDA_MAJOR=`"$NVCC" --version | sed -n 's/.*release \([[0-9]]*\).*/\1/p'`
AC_MSG_RESULT([$CUDA_MAJOR])
AS_CASE([$CUDA_MAJOR], [12|13], [],
  [AC_MSG_ERROR([$NVCC is not from CUDA 12 or 13; give NVCC=/path/to/nvcc])])
AC_SUBST([CUDA_MAJOR])

dnl Toolkits are laid out in many ways, so nvcc is asked where its headers are.
AC_MSG_CHECKING([for the CUDA headers])
echo '#include <cuda.h>' > conftest.cu
cuda_h=`"$NVCC" $NVCCFLAGS -M conftest.cu 2>&AS_MESSAGE_LOG_FD | tr ' ' '\n' | grep '/cuda\.h$' | head -n 1`
AS_IF([test -z "$cuda_h"],
  [AC_MSG_ERROR([$NVCC does not work; see config.log. NVCCFLAGS="-ccbin g++-12" picks another host compiler])])
CUDA_INCLUDE=`cd "${cuda_h%/*}" && pwd`
AC_MSG_RESULT([$CUDA_INCLUDE])
AC_SUBST([CUDA_INCLUDE])

AC_ARG_VAR([KIT_RPATH], [where else the selftest's programs look for CUDA's libraries, as :FOLDER])
: ${KIT_RPATH=":${CUDA_INCLUDE%/*}/lib64:${CUDA_INCLUDE%/*}/lib"}

AC_ARG_ENABLE([sanitizers],
  [AS_HELP_STRING([--enable-sanitizers@<:@=thread@:>@], [build with ASan and UBSan, or with TSan])])
AS_CASE([$enable_sanitizers],
  [yes], [
    SANITIZE="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"
    SANITIZER_RUNTIME=`$CC -print-file-name=libasan.so`],
  [thread], [SANITIZE=-fsanitize=thread])
AC_SUBST([SANITIZE])
AC_SUBST([SANITIZER_RUNTIME])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
