# nvcc 13 cannot target anything older than sm_75. This gives its PTX a header that a Pascal card
# and its drivers accept, which works as long as the code uses nothing newer.
s/^\.version .*/.version 6.3/
s/^\.target .*/.target sm_60/
