/* Traces whose names, paths and output try to be markup. */
#ifndef TESTS_SUPPORT_HOSTILE_H
#define TESTS_SUPPORT_HOSTILE_H

#define HOSTILE \
	"<script>alert(1)</script>|```|<img src=x>*a*[b](c) http://a.test www.a.test a@b.test<!--"
#define HOSTILE_AS_HTML                                                                       \
	"&lt;script&gt;alert(1)&lt;/script&gt;|```|&lt;img src=x&gt;*a*[b](c) http://a.test " \
	"www.a.test a@"

/*
 * Writes t.rekern and t.check.rekern, which diverge. HOSTILE and then escape codes are in their
 * output, command and environment. The like is in the name of an input file and of the kernel.
 */
void make_hostile_runs(void);

#endif
