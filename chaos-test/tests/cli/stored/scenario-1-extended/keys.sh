. ./get.sh
for path in '/orders/7?page=1' '/orders/7?page=1' /inbox/sesame; do
    get "$CHAOS_TEST_ADDR_SHOP" "$path"
done
