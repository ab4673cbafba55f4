# Kernels become PTX text inside rekern, which the driver compiles for whatever card it has.

KERNELS = kernels/fingerprint kernels/summary
KERNEL_PTX = $(KERNELS:=.ptx)
.SECONDARY: $(KERNEL_PTX)

kernels/%.ptx: kernels/%.cu kernels/%.h
	@$(MKDIR_P) kernels
	$(AM_V_GEN)$(NVCC) $(NVCCFLAGS) -arch=compute_75 -ptx -o $@ $<

kernels/%_ptx.c: kernels/%.ptx kernels/embed.sh kernels/lower.sed
	$(AM_V_GEN)sed -f $(srcdir)/kernels/lower.sed $< | $(srcdir)/kernels/embed.sh rk_$*_ptx \
		> $@.tmp && mv $@.tmp $@

EXTRA_DIST += kernels/embed.sh kernels/lower.sed $(KERNELS:=.cu) $(KERNELS:=.h)
CLEANFILES += $(KERNEL_PTX) $(KERNELS:=_ptx.c)
