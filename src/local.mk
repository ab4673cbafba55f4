# A library for each layer. A program takes from them only the objects that it needs.

noinst_LIBRARIES += libbase.a libimage.a libdevice.a libtrace.a libcompare.a libreport.a \
	libselftest.a libjob.a libdiff.a libbisect.a librepro.a libmarks.a libexplain.a \
	libspeed.a libcli.a
LOWER_LAYERS = libtrace.a libdevice.a libimage.a libbase.a

include src/api/local.mk
include src/base/local.mk
include src/bisect/local.mk
include src/cli/local.mk
include src/compare/local.mk
include src/device/local.mk
include src/diff/local.mk
include src/explain/local.mk
include src/image/local.mk
include src/job/local.mk
include src/python/local.mk
include src/record/local.mk
include src/report/local.mk
include src/repro/local.mk
include src/selftest/local.mk
include src/speed/local.mk
include src/trace/local.mk
