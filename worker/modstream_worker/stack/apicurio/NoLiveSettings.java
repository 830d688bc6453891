package modstream;

import io.apicurio.common.apps.config.DynamicConfigPropertyList;
import java.util.List;
import javax.enterprise.inject.Produces;

public class NoLiveSettings {
    @Produces
    DynamicConfigPropertyList none() {
        return new DynamicConfigPropertyList(List.of());
    }
}
